//! Bodies that resemble those of `data_loss.rs` but lose nothing, and must compile without `keep`.

#![allow(unused)]

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::mem;
use std::net::{TcpStream, UdpSocket};
use std::ops::{Deref, DerefMut, Range};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, RwLock, mpsc};

use futures_lite::{Stream, StreamExt};
use retry_core::{retry, retry_block};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

fn send<T>(_: T) -> io::Result<()> {
    Ok(())
}

fn send_bytes(_: &[u8]) -> io::Result<()> {
    Ok(())
}

fn send_id(_: u64) -> io::Result<()> {
    Ok(())
}

fn write_frame(_: &mut dyn Write) -> io::Result<()> {
    Ok(())
}

const PORTS: Range<u16> = 8000..8010;

#[derive(Clone, Default)]
struct Page {
    name: String,
    rows: Vec<String>,
}

/// A response that dereferences to its payload.
struct Json<T>(T);

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// Not `Clone`. Its methods have the names of a collection's.
struct Client;

#[rustfmt::skip]
impl Client {
    fn next(&mut self) -> io::Result<()> { Ok(()) }
    fn remove(&self, _: u8) -> io::Result<()> { Ok(()) }
    fn next_line(&mut self) -> io::Result<()> { Ok(()) }
    fn drain(&mut self) -> io::Result<()> { Ok(()) }
    fn take(&self) -> io::Result<()> { Ok(()) }
    fn filter(&self, _: u8) -> &Self { self }
    async fn push(&self, _: u8) -> io::Result<()> { Ok(()) }
    async fn recv(&mut self) -> io::Result<Vec<u8>> { todo!() }
    fn get_page(&self) -> io::Result<Page> { todo!() }
    fn build_write_request(&self) -> Page { todo!() }
    fn get_pages(&self) -> io::Result<Vec<Page>> { todo!() }
    fn get_json(&self) -> io::Result<Json<Page>> { todo!() }
    fn get_bytes(&self) -> &[u8] { todo!() }
    fn get_boxed(&mut self) -> Box<Page> { todo!() }
    fn open(&self) -> io::Result<File> { todo!() }
    fn write(&self) -> io::Result<Box<dyn Write>> { todo!() }
    fn subscribe(&self) -> mpsc::Receiver<u8> { todo!() }
    fn list(&self) -> std::pin::Pin<Box<dyn Stream<Item = u8>>> { todo!() }
    fn encode(&self, _: impl Fn(&mut Vec<u8>)) -> io::Result<()> { Ok(()) }
    fn pop(&mut self) -> Box<Page> { todo!() }
}

trait Console {
    fn next_line(&mut self) -> io::Result<()>;
}

struct Service<Case = ()> {
    case: Case,
    client: Client,
    socket: TcpStream,
    buffered: BufReader<TcpStream>,
    connection: Option<TcpStream>,
    async_socket: tokio::sync::Mutex<tokio::net::TcpStream>,
    token: String,
    session: Option<String>,
    shared_token: RwLock<Option<String>>,
    cache: HashMap<u8, String>,
    shared_cache: Arc<Mutex<HashMap<u8, String>>>,
    seen: HashSet<u8>,
    hosts: Vec<String>,
    scratch: Vec<u8>,
    range: Range<usize>,
    count: u64,
    requests: AtomicU32,
    page: Page,
    path: PathBuf,
    cursor: io::Cursor<Vec<u8>>,
}

macro_rules! functions {
    ($($($qualifier:ident)+ ($($parameters:tt)*) $body:block)*) => {$(
        const _: () = {
            struct Case;
            impl Service<Case> {
                #[retry]
                $($qualifier)+ run($($parameters)*) -> io::Result<()> $body
            }
        };
    )*};
}

// Clients, counters and sockets.
functions! {
    fn(client: &mut Client) { client.next()?; client.remove(1)?; client.drain()?; send(client) }
    fn(client: Client) { client.take()?; let query = client.filter(1); query.remove(1) }
    async fn(client: &mut Client) { client.push(1).await?; send(client.recv().await) }
    fn(client: Arc<Mutex<Client>>) { client.lock().unwrap().next() }
    fn(count: &mut u32, step: u32) { *count += step; send(count) }
    fn(count: &mut Option<u32>) { *count = None; *count = Some(1); send(count) }
    fn(count: Arc<AtomicU32>) { count.fetch_add(1, Relaxed); count.store(0, Relaxed); send(count) }
    fn(count: &Cell<u32>) { count.set(count.get() + 1); send(count.replace(2)) }
    fn(count: &Mutex<u32>, step: u32) { *count.lock().unwrap() += step; Ok(()) }
    fn(socket: &mut TcpStream) { socket.write_all(b"a")?; socket.read(&mut [0])?; write_frame(socket) }
    fn(mut socket: &TcpStream) { writeln!(socket, "a")?; send(socket.read(&mut [0])) }
    fn(socket: &mut (impl Read + Write)) { socket.write_all(b"a")?; send(socket) }
    fn(socket: &mut BufWriter<TcpStream>) { socket.write_all(b"a") }
    fn(socket: &UdpSocket) { send(socket.recv(&mut [0])) }
    async fn(socket: &mut tokio::net::TcpStream) { socket.write_u8(1).await?; send(socket.read_u8().await) }
    async fn(socket: &mut tokio::io::BufReader<tokio::net::TcpStream>) { send(socket.read_u8().await) }
    async fn(socket: &mut (impl AsyncRead + AsyncWrite + Unpin)) { socket.write_u8(1).await }
    async fn(socket: &mut (impl futures_lite::AsyncRead + futures_lite::AsyncWrite)) { send(socket) }
    async fn(socket: &mut (impl Stream<Item = io::Result<String>> + futures_sink::Sink<String> + Unpin)) { send(socket.next().await) }
    fn(socket: &mut TcpStream, buffer: &mut [u8]) { socket.read_exact(buffer) }
    async fn(lines: &mut tokio::io::Lines<tokio::io::BufReader<tokio::net::TcpStream>>) { send(lines.next_line().await) }
    fn(client: &mut Client, console: &mut dyn Console) { client.next_line()?; console.next_line() }
    fn(sender: &mpsc::Sender<u8>) { send(sender.send(1)) }
    fn(file: &File) { file.sync_all()?; send(file.metadata()) }
    fn(&mut self) { self.client.next()?; self.client.drain()?; send(&mut self.client) }
    fn(&mut self) { self.socket.write_all(b"a")?; write_frame(&mut self.socket) }
    fn(&mut self) { self.socket.read_exact(&mut self.scratch) }
    fn(&mut self, range: Range<usize>) { self.socket.read_exact(&mut self.scratch[range]) }
    fn(&mut self) { send(self.buffered.read_line(&mut String::new())) }
    fn(&mut self) { self.connection = None; self.connection.as_mut().unwrap().write_all(b"a") }
    async fn(&self) { self.async_socket.lock().await.write_all(b"a").await }
    fn(&mut self) { self.count += 1; self.count = self.count.max(2); send(self.requests.load(Relaxed)) }
    fn(&mut self) { fn show(_: &Page) {} show(&self.client.pop()); Ok(()) }
}

// Reads, tokens and maps.
functions! {
    fn(buffer: &mut Vec<u8>) { send((buffer.len(), buffer.iter().count(), format!("{buffer:?}")))?; send_bytes(buffer) }
    fn(buffer: &mut Vec<u8>) { for byte in &*buffer { send(byte)? } send(buffer.last()) }
    fn(token: &mut String) { *token = "new".to_owned(); send(&token) }
    fn(cache: &mut HashMap<u8, u8>) { cache.insert(1, 2); *cache.entry(1).or_default() += 1; send(cache.get(&1)) }
    fn(cache: &mut BTreeMap<u8, u8>, seen: &mut HashSet<u8>) { cache.extend([(1, 2)]); send(seen.insert(1)) }
    fn(text: &str, bytes: &[u8], path: &Path) { send((text.lines().next(), bytes.last(), path.iter().next())) }
    fn(bytes: &[u8]) { let mut reader = bytes; send(reader.read_vectored(&mut [])) }
    fn(mut bytes: &[u8]) { send(bytes.read_vectored(&mut []))?; send(io::copy(&mut bytes, &mut io::sink())) }
    fn(&mut self) { self.token = "new".into(); self.session = None; send(self.session.replace("new".into())) }
    fn(&self) { *self.shared_token.write().unwrap() = Some("new".into()); send(self.shared_token.read().unwrap().clone()) }
    fn(&mut self) { self.cache.insert(1, "a".into()); self.seen.insert(1); send(self.cache.get_mut(&1)) }
    fn(&self) { self.shared_cache.lock().unwrap().insert(1, "a".into()); Ok(()) }
    fn(&self) { send((self.hosts.iter().next(), self.hosts.last(), &self.hosts, self.path.join("a"))) }
    fn(&self) { let mut hosts = self.hosts.iter(); hosts.next(); send(hosts.take(1).count()) }
    fn(&mut self) { let mut hosts = self.hosts.iter_mut(); send(hosts.next())?; send(self.hosts.iter_mut().next()) }
    fn(&self) { send((self.token.split(',').next(), self.token.replace("a", "b"), self.token.bytes().next())) }
    fn(&mut self) { send(self.hosts.iter_mut().skip(1).find(|it| it.is_empty()).map(|it| it.len())) }
    fn(&mut self) { if let Entry::Occupied(mut entry) = self.cache.entry(1) { entry.insert("a".into()); } Ok(()) }
    fn(&self) { send(self.hosts.is_empty().then(|| self.scratch.split(|byte| *byte == 0).count())) }
    fn(path: impl AsRef<Path>) { let path = path.as_ref(); send(File::open(path))?; send(&path) }
    fn(&self) { let bytes = self.token.as_ref(); send_bytes(bytes)?; send_bytes(self.token.as_ref()) }
    fn(&self) { let path: &Path = self.token.as_ref(); send(self.session.as_ref().unwrap())?; send(path) }
    fn(&self) { send(self.cursor.position()) }
    fn(&mut self) { self.token.clone_from(&self.page.name); self.count = self.count + 1; Ok(()) }
    fn(&mut self) { self.token = format!("{} {}", self.page.name, self.token.len()); Ok(()) }
    fn(&mut self) { let mut rows; (rows, self.count, ..) = (vec![1], 1, 2, 3); send(rows.pop()) }
    fn(&self) { send((self.path.read_dir(), self.path.read_link())) }
    fn(&self) { send(self.range.clone().next())?; for index in self.range.clone() { send(index)? } Ok(()) }
    fn(&mut self) { self.hosts.swap(0, 1); self.hosts.sort(); send(self.session.as_mut().map(|it| it.len())) }
}

// Data that belongs to the attempt.
functions! {
    fn(mut page: Page) { send(page.rows.drain(..))?; page.rows = Vec::new(); send(mem::take(&mut page.name)) }
    fn(mut map: HashMap<u8, Vec<u8>>) { map.entry(1).or_default().push(1); Ok(()) }
    fn(mut slot: Option<u8>) { send(slot.take()) }
    fn(mut slot: Option<Vec<u8>>) { send(slot.replace(vec![1])) }
    fn(mut items: Range<u8>) { send(items.next()) }
    fn() { for port in PORTS { send(port)? } send(PORTS.rev().count()) }
    fn(&self) { let mut rows = self.page.rows.clone(); send(rows.drain(..))?; send(&mut rows) }
    fn(&self) { let mut count = self.count; send(mem::take(&mut count)) }
    fn(&self) { let mut page = self.client.get_page()?; let name = page.name; send(page.rows.pop()) }
    fn(&self) { let mut page = self.client.get_json()?; send(page.rows.pop()) }
    fn(&mut self) { let mut page = self.client.get_boxed(); send(mem::take(&mut page.rows)) }
    fn(&self) { let mut pages = self.client.get_pages()?; for page in &mut pages { page.rows.clear() } send(pages.pop()) }
    fn(&self) { self.client.get_pages()?.iter_mut().for_each(|page| page.rows.clear()); Ok(()) }
    fn(&self) { let mut pages = self.client.get_pages()?; let mut page = pages.first_mut().unwrap(); send(page.rows.pop()) }
    fn(&self) { let mut pages = self.client.get_pages()?; let pages = pages.iter_mut(); for page in pages { send(&mut page.rows)? } Ok(()) }
    fn(&self) { let mut page = { let mut pages = self.client.get_pages()?; pages.first_mut().unwrap().clone() }; send(page.rows.pop()) }
    fn(&self) { let mut pages = { let pages = self.client.get_pages()?; pages }; send(pages.first_mut().unwrap().rows.pop()) }
    fn(&self) { for mut page in self.client.get_pages()? { send(page.rows.pop())? } Ok(()) }
    fn(&self) { let mut all = Vec::new(); all.append(&mut self.client.get_page()?.rows); all.append(&mut self.client.get_page()?.rows.clone()); send(all) }
    fn(&self) { let mut page = if true { self.page.clone() } else { self.client.get_page()? }; send(page.rows.pop()) }
    fn(&self) { let mut file = self.client.open()?; file.read(&mut [0])?; send(io::read_to_string(&file)) }
    fn(&self) { let mut writer = self.client.write()?; writer.write_all(b"a") }
    fn(&self) { let receiver = self.client.subscribe(); send(receiver.recv())?; send(&receiver) }
    fn(&self) { let mut bytes = self.client.get_bytes(); send(bytes.read_vectored(&mut [])) }
    async fn(&self) { let mut items = self.client.list(); send(items.next().await) }
    fn(&self) { self.client.encode(|buffer| buffer.push(1)) }
    fn(&self) { let mut cache = self.shared_cache.lock().unwrap().clone(); send(cache.drain()) }
    fn(&self) { let id = self.token.parse().unwrap(); send_id(id) }
    fn(path: &Path) { let mut file = File::open(path)?; send(file.read_to_end(&mut Vec::new())) }
    fn(out: &mut Vec<u8>) { fn clear(out: &mut Vec<u8>) { out.clear() } let mut out = vec![1]; send(out.pop()) }
    fn(&self) { #[cfg(any())] writeln!(self.missing); Ok(()) }
    fn(&mut self) { send((self.count, self.range.start))?; send_id(self.count) }
    fn(&self) { #[cfg(any())] self.missing.clear(); send(stringify!(self.missing.pop())) }
    fn(&self) { let mut request = self.client.build_write_request(); request.rows.push("a".into()); send(&mut request.rows) }
    fn(&self) { send(self.client.build_write_request().rows.pop()) }
    fn(&self) { send(self.client.get_pages()?.first_mut().unwrap().rows.pop()) }
    fn(&self) { if let Ok(mut pages) = self.client.get_pages() { pages.first_mut().unwrap().rows.push("a".into()) } Ok(()) }
    fn(&self) { let mut cache = self.cache.clone(); if let Entry::Occupied(mut entry) = cache.entry(1) { entry.get_mut().clear() } Ok(()) }
    fn(&mut self) { for rows in [&mut self.hosts, &mut self.page.rows] { rows.sort() } for mut rows in [self.hosts.clone()] { rows.clear() } Ok(()) }
    fn(&mut self) { send(self.connection.as_mut().map(Write::flush))?; send(self.session.as_mut().map(Some)) }
    fn(&self) { let mut pages = self.client.get_pages()?; send(pages[0].rows.iter_mut().map(send).count()) }
    fn(&mut self) { let mut rows = vec![1]; let (count, rows) = (&mut self.count, &mut rows); send(rows.pop()) }
    fn(&mut self) { let mut rows = vec![vec![1]]; for (host, row) in self.hosts.iter_mut().zip(&mut rows) { row.push(host.len()) } Ok(()) }
    fn(&self) { let mut rows = vec![vec![1]]; for (index, (host, row)) in self.hosts.iter().zip(&mut rows).enumerate() { row.push(index) } Ok(()) }
    fn(&mut self) { let mut rows = vec![vec![1]]; self.hosts.iter_mut().zip(rows.iter_mut()).for_each(|(_, row)| row.clear()); Ok(()) }
    fn(&self) { for page in self.client.get_pages()?.iter_mut() { page.rows.push("a".into()); send(&page)? } Ok(()) }
    fn(&self) { send(self.client.get_pages()?.get_mut(0).unwrap().rows.pop()) }
}

#[retry(on_retry = || queue.clear())]
fn change_only_in_hook(queue: &mut Vec<u8>) -> io::Result<()> {
    send(queue.len())
}

#[retry]
fn nest_block(client: &mut Client, page: Page) -> io::Result<()> {
    retry_block!(keep(client), { send(page.name)?; client.next() })
}

async fn capture_in_blocks(client: &mut Client, socket: &mut TcpStream, text: &str) {
    let (mut count, mut last, mut cache, mut token) = (0, None, HashMap::new(), String::new());
    let id = text.parse().unwrap();
    let _ = retry_block!({
        count += 1;
        last = None;
        last = Some(text.parse().unwrap());
        token = text.to_owned();
        cache.insert(count, 1);
        send_id(id)?;
        socket.write_all(b"a")?;
        send(count).map(drop).and_then(send)
    });
    let _: Option<u8> = last;
    let _ = retry_block!(async {
        tokio::select! { Ok(mut bytes) = client.recv() => send(bytes.pop()) }
    });
}

// Probes leave inference, coercions, temporaries and borrows as they are.
functions! {
    fn(&mut self) { self.page = Page::default(); self.connection = Some(self.socket.try_clone()?); Ok(()) }
    fn(&mut self) { self.count = Default::default(); self.token = self.count.to_string(); Ok(()) }
    fn(&mut self) { (self.count, self.token) = (1, "a".into()); Ok(()) }
    fn(&mut self) { let mut index = 0; self.count += self.scratch[index] as u64; index += 1; send(index) }
    fn(&mut self) { self.cache.insert(self.scratch[0], self.token.clone()); send(&mut self.count) }
    fn(&mut self) { send_bytes(&self.scratch)?; send_bytes(&self.scratch[..self.scratch.len() - 1]) }
    fn(&mut self) { let count = self.socket.read(&mut self.scratch[..])?; send_bytes(&self.scratch[..count]) }
    fn(&self) { let text: &str = &self.token; send(Path::new(&self.token).join(&self.path)) }
    fn(&self) { let name = self.session.as_deref().map(str::trim).filter(|it| !it.is_empty()); send(name) }
    fn(&self) { let total = self.hosts.iter().map(|host| host.len()).sum::<usize>(); send(total.max(1)) }
    fn(&self) { let first = self.hosts.iter().next().map(|host| host.parse().unwrap()); send::<Option<u8>>(first) }
    fn(&self) { let id = self.token.parse().map(|id| id).ok(); send::<Option<u8>>(id) }
    fn(&self) { let all: Vec<_> = self.token.split(',').map(Into::into).collect(); send::<Vec<String>>(all) }
    fn(&self) { let token = self.shared_token.read().unwrap(); send(token.as_ref().map(String::len)) }
    fn(&self) { let cache = self.shared_cache.lock().unwrap(); for (key, _) in &*cache { send(key)? } send(&cache) }
    fn(&self) { let mut cache = self.shared_cache.lock().unwrap(); cache.entry(1).or_default(); drop(cache); Ok(()) }
    fn(&self) { for host in &self.hosts { send(host.chars().next())?; send(&host)? } Ok(()) }
    fn(&self) { std::fs::write(&self.path, &self.scratch)?; send(std::fs::read(&self.path)) }
    fn(&self) { send(self.hosts.get(0).map(|host| self.client.remove(host.as_bytes()[0]))) }
    fn(&self) { send(format!("{} {:?}", &self.token, self.hosts.last())) }
    fn(&mut self) { write_frame(self.connection.as_mut().unwrap())?; send(self.session.as_mut()) }
    fn(&mut self) { self.socket.read_exact(self.scratch.as_mut())?; self.socket.read_exact(self.scratch.as_mut_slice()) }
    fn(&mut self) { send(self.hosts.iter_mut())?; send(self.cache.get_mut(&1)) }
    fn(buffer: &mut [u8], cache: &mut HashMap<u8, u8>) { buffer[0] = 1; buffer[1] += 1; send(cache[&1]) }
    fn(self) { send(self.token.len())?; send((self.token, self.count, self.page.rows)) }
    fn(self: Arc<Self>) { send(self.count)?; send(self.hosts.last()) }
    fn(self: Box<Self>) { send(self.session.as_ref().map(String::len))?; send(self.token) }
    fn(page: Page) { send(Page { name: "a".into(), ..page }) }
    fn(page: Page) { let Page { name, .. } = page; send(name) }
    fn(page: Page) { send(|| page.name)?; send(page.rows.last()) }
    fn(pair: (String, u8), array: [u8; 2]) { send((pair.0, pair.1, array[0])) }
    fn(pages: Vec<Page>) { send(pages[0].rows.len())?; send(pages.last()) }
    fn(callback: fn(u8) -> u8, other: impl Fn(u8) -> u8) { send((callback(1), other(1)))?; send(&other) }
    fn(value: &dyn std::fmt::Debug, text: &impl AsRef<str>) { send((value, text)) }
    fn(client: &mut Client) { let alias = client; alias.next()?; send(&mut *alias) }
    fn(client: &mut Client) { send((|| client.next())())?; Client::drain(client) }
    fn(session: &mut Option<String>) { if let Some(token) = session { send(&token)? } *session = None; Ok(()) }
    fn(session: &mut Option<String>) { send(session.get_or_insert_with(String::new).len()) }
    fn(connection: &mut Option<TcpStream>) { let Some(socket) = connection else { return Ok(()) }; socket.write_all(b"a") }
    fn(&mut self) { let mut socket = self.connection.as_ref().unwrap(); socket.write_all(b"a") }
    fn(&self) { let mut command = std::process::Command::new(&self.path); send(command.args(&self.hosts).output()) }
    async fn(&self) { let pending = self.client.push(1); tokio::pin!(pending); (&mut pending).await }
    async fn(&self) { tokio::try_join!(self.client.push(1), self.client.push(self.scratch[0])).map(drop) }
    async fn(&self) { let mut socket = self.async_socket.lock().await; let (mut reader, mut writer) = socket.split(); writer.write_u8(1).await?; send(reader.read_u8().await) }
    async fn(socket: &mut tokio::net::TcpStream) { let (mut reader, _) = socket.split(); send(reader.read_u8().await) }
    async fn(socket: &mut tokio::net::TcpStream) { send(tokio::io::BufReader::new(socket).read_u8().await) }
    async fn(stop: &mut tokio::sync::watch::Receiver<u8>) { send(stop.changed().await)?; send(*stop.borrow_and_update()) }
    async fn(interval: &mut tokio::time::Interval) { send(interval.tick().await) }
}

macro_rules! extract {
    ($value:expr, $pattern:pat => $output:expr) => {
        if let $pattern = $value { Some($output) } else { None }
    };
}

/// A macro's keywords, names and patterns parse as expressions, but cannot be wrapped in a probe.
async fn call_macros_in_blocks(client: &Client, page: Option<&Page>, ready: std::future::Ready<u8>) {
    let _ = retry_block!(async { tokio::select! { biased; result = client.push(1) => result } });
    let _ = retry_block!(async { tokio::try_join!(biased; client.push(1), client.push(2)) });
    let _ = retry_block!(async {
        tokio::select! {
            _ = client.push(1) => { send(1) }
            (first, second) = async { (1, 2) } => { send(first + second) }
        }
    });
    let _ = retry_block!(async {
        let ready = ready.clone();
        tokio::pin!(ready);
        send(ready.await)
    });
    let _ = retry_block!({ send(cfg!(not(any(unix, test)))) });
    let _ = retry_block!({ send(extract!(page, Some(Page { name, .. }) => name)) });
    let _ = retry_block!({
        macro_rules! count_rows { ($page:expr) => { $page.rows.iter().count() } }
        send(count_rows!(page.unwrap()))
    });
}

#[retry]
async fn pin_clone(ready: &std::future::Ready<u8>) -> io::Result<()> {
    let ready = ready.clone();
    tokio::pin!(ready);
    send(ready.await)
}

fn set_name(_: &mut Page, _: String) -> io::Result<()> {
    Ok(())
}

// A later argument can read a `&mut` that the call reborrows.
functions! {
    fn(page: &mut Page) { set_name(page, page.name.to_uppercase()) }
    fn(page: &mut Page) { #[cfg(any())] set_name(page, page.missing); set_name(page, format!("{page:p}")) }
    fn(&mut self) { let page = &mut self.page; set_name(page, page.name.clone()) }
    fn(&self, page: &mut Page) { self.set_name(page, page.name.clone()) }
}

impl<Case> Service<Case> {
    fn set_name(&self, page: &mut Page, name: String) -> io::Result<()> {
        set_name(page, name)
    }
}

fn reborrow_in_blocks(page: &mut Page, bytes: &Vec<u8>) {
    fn send_prefix(_: &[u8], _: usize) -> io::Result<()> { Ok(()) }
    let _ = retry_block!({ set_name(page, page.name.clone()) });
    let _ = retry_block!({ send_prefix(bytes, bytes.len()) });
    let _ = retry_block!({ send(1).map_or_else(send, send) });
}

// A probe of a raw pointer's target stays in the `unsafe` block.
functions! {
    fn(client: *mut Client) { unsafe { (*client).next() } }
    fn(page: *const Page) { unsafe { send(&(*page).name) } }
}

/// A probe holds nothing across an `await`.
#[retry]
async fn stay_send(client: &mut Client, page: Page, shared: &Mutex<Client>) -> io::Result<()> {
    shared.lock().unwrap().next()?;
    client.push(page.rows.last().map_or(0, |_| 1)).await?;
    async fn pass<T>(_: T) {}
    pass(client).await;
    pass(page.name).await;
    Ok(())
}

fn require_send(client: &mut Client, shared: &Mutex<Client>) {
    fn check(_: impl Send) {}
    check(stay_send(client, Page::default(), shared));
}
