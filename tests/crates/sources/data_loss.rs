//! Bodies whose retry would lose or duplicate data. Each case is one line, and must give an error
//! that asks for its `keep(..)`. With the `keep` feature the option is applied, and all compile.

#![allow(unused)]

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Seek, Write};
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, RwLock, mpsc};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_lite::{Stream, StreamExt};
use retry_core::{retry, retry_block};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

fn send<T>(_: T) -> io::Result<()> {
    Ok(())
}

fn take_all(buffer: &mut Vec<u8>) -> Vec<u8> {
    mem::take(buffer)
}

type Buffer = Vec<u8>;
type LogFile = File;

static QUEUE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static COUNTER: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct State {
    queue: VecDeque<u8>,
    name: String,
    batches: HashMap<u8, Vec<u8>>,
}

/// Has the bounds of tempfile's type of the same name.
struct NamedTempFile<F = File>(F);

impl<F> Read for &NamedTempFile<F> where for<'a> &'a F: Read {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl<F> Seek for &NamedTempFile<F> where for<'a> &'a F: Seek {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        (&self.0).seek(position)
    }
}

struct View<'a> {
    buffer: &'a mut Vec<u8>,
    items: &'a mut dyn Iterator<Item = u8>,
}

struct Worker<Case = ()> {
    case: Case,
    buffer: Vec<u8>,
    text: String,
    bytes: BytesMut,
    slot: Option<String>,
    pending: Option<Vec<u8>>,
    slots: Vec<Option<u8>>,
    batches: HashMap<u8, Vec<u8>>,
    states: Vec<State>,
    count: u64,
    file: File,
    reader: Box<dyn BufRead + Send>,
    writer: BufWriter<File>,
    items: std::vec::IntoIter<u8>,
    stream: Pin<Box<dyn Stream<Item = u8> + Send>>,
    receiver: tokio::sync::mpsc::Receiver<u8>,
    blocking_receiver: mpsc::Receiver<u8>,
    state: Arc<Mutex<State>>,
    async_state: Arc<tokio::sync::RwLock<State>>,
    cell: RefCell<Vec<u8>>,
    total: AtomicU64,
}

impl<Case> Worker<Case> {
    fn get_buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    fn get_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

/// Defines each function in its own `impl` of `Worker`.
macro_rules! functions {
    ($(keep($kept:tt) $($qualifier:ident)+ ($($parameters:tt)*) $body:block)*) => {$(
        const _: () = {
            struct Case;
            impl Worker<Case> {
                #[cfg_attr(not(feature = "keep"), retry)]
                #[cfg_attr(feature = "keep", retry(keep($kept)))]
                $($qualifier)+ run($($parameters)*) -> io::Result<()> $body
            }
        };
    )*};
}

// Readers and writers.
functions! {
    keep(reader) fn(reader: &mut dyn Read) { send(reader.read_to_end(&mut Vec::new())) }
    keep(reader) fn(reader: &mut impl BufRead) { send(reader.lines().count()) }
    keep(reader) fn(reader: &mut (impl Read + Seek + Write)) { send(io::read_to_string(reader)) }
    keep(reader) fn(reader: &mut Box<dyn Read>) { send(reader.bytes().count()) }
    keep(reader) fn(reader: &mut &[u8]) { send(reader.read_vectored(&mut [])) }
    keep(reader) fn(reader: &mut Cursor<Vec<u8>>) { send(io::copy(reader, &mut io::sink())) }
    keep(reader) fn(reader: &mut BufReader<File>) { send(reader.read_line(&mut String::new())) }
    keep(reader) async fn(reader: &mut (impl AsyncRead + Unpin)) { send(reader.read_u8().await) }
    keep(reader) async fn(reader: Pin<&mut dyn AsyncRead>) { send(reader) }
    keep(reader) async fn(reader: &mut (impl futures_lite::AsyncRead + Unpin)) { send(reader) }
    keep(lines) async fn(lines: &mut tokio::io::Lines<tokio::io::BufReader<tokio::fs::File>>) { send(lines.next_line().await) }
    keep(lines) async fn(lines: &tokio::sync::Mutex<tokio::io::Lines<impl tokio::io::AsyncBufRead + Unpin>>) { send(lines.lock().await.next_line().await) }
    keep(file) fn(file: &File) { send({ let mut file = file; file.read_to_end(&mut Vec::new()) }) }
    keep(file) fn(mut file: &File) { send(file.read_to_end(&mut Vec::new())) }
    keep(file) fn(file: File) { send((&file).read_to_end(&mut Vec::new())) }
    keep(file) fn(mut file: File) { send(file.read_to_end(&mut Vec::new())) }
    keep(file) fn(file: File) { send(BufReader::new(&file)) }
    keep(file) fn(file: &LogFile) { send(io::read_to_string(file)) }
    keep(file) fn(file: &File) { send(file.try_clone()) }
    keep(file) fn(file: Arc<File>) { send(io::read_to_string(&*file)) }
    keep(file) fn(mut file: &File) { writeln!(file, "line") }
    keep(file) fn(file: &NamedTempFile) { send(io::read_to_string(file)) }
    keep(file) fn(mut file: &NamedTempFile) { send(file.read_to_end(&mut Vec::new())) }
    keep(file) fn(file: Arc<NamedTempFile>) { send(io::read_to_string(&*file)) }
    keep(file) fn(file: NamedTempFile) { send((&file).read_to_end(&mut Vec::new())) }
    keep(file) async fn(file: &mut tokio::fs::File) { file.write_all(b"a").await }
    keep(output) fn(output: &mut impl Write) { output.write_all(b"a") }
    keep(output) fn(output: &mut dyn Write) { writeln!(output, "a")?; Ok(()) }
    keep(output) fn(output: &mut impl std::fmt::Write) { send(output.write_str("a")) }
    keep(output) fn(output: &mut impl BufMut) { send(output.put_u8(1)) }
    keep(output) async fn(output: &mut (impl AsyncWrite + Unpin)) { output.write_all(b"a").await }
}

// Iterators, streams and receivers.
functions! {
    keep(items) fn(items: &mut dyn Iterator<Item = u8>) { send(items.collect::<Vec<_>>()) }
    keep(items) fn(items: &mut impl Iterator<Item = u8>) { for item in items { send(item)? } Ok(()) }
    keep(items) fn(items: &mut std::ops::Range<u8>) { send(items.next()) }
    keep(stream) async fn(stream: &mut (impl Stream + Unpin)) { send(stream.next().await) }
    keep(stream) async fn(mut stream: Pin<&mut dyn Stream<Item = u8>>) { send(stream.next().await) }
    keep(stream) async fn(stream: &mut (impl Stream + Unpin)) { send(stream.collect::<Vec<_>>().await) }
    keep(stream) async fn(stream: &mut (impl Stream + Unpin)) { send(std::pin::pin!(stream).next().await) }
    keep(receiver) fn(receiver: &mpsc::Receiver<u8>) { send(receiver.try_iter().count()) }
    keep(receiver) fn(receiver: mpsc::Receiver<u8>) { send(receiver.recv()) }
    keep(receiver) fn(receiver: mpsc::Receiver<u8>) { send(receiver.iter().count()) }
    keep(receiver) fn(receiver: &mpsc::Receiver<u8>) { for item in receiver { send(item)? } Ok(()) }
    keep(receiver) async fn(receiver: &mut tokio::sync::mpsc::Receiver<u8>) { send(receiver.recv().await) }
    keep(receiver) async fn(receiver: &mut tokio::sync::broadcast::Receiver<u8>) { send(receiver.recv().await) }
    keep(receiver) async fn(receiver: &async_channel::Receiver<u8>) { send(receiver.recv().await) }
    keep(receiver) fn(receiver: async_channel::Receiver<u8>) { send(receiver.clone().try_recv()) }
    keep(sender) fn(sender: mpsc::Sender<u8>) { drop(sender); Ok(()) }
}

// Collections and buffers.
functions! {
    keep(queue) fn(queue: &mut VecDeque<u8>) { send(queue.pop_front()) }
    keep(queue) fn(queue: &mut Vec<u8>) { send(queue.remove(0)) }
    keep(queue) fn(queue: &mut Buffer) { loop { send(queue.pop())? } }
    keep(queue) fn(queue: &mut BinaryHeap<u8>) { send(queue.pop()) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { send(take_all(buffer)) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { let batch = buffer.clone(); buffer.clear(); send(batch) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { let batch = buffer.clone(); *buffer = Vec::new(); send(batch) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { *buffer = buffer[1..].to_vec(); Ok(()) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { let alias = buffer; send(take_all(alias)) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { let mut alias = buffer; send(take_all(alias)) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { let mut batch = Vec::new(); batch.append(buffer); send(batch) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { send(View { buffer, items: &mut (0..1) }) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { send((buffer, 1)) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { macro_rules! empty { ($v:ident) => { $v.clear() } } send(empty!(buffer)) }
    keep(buffer) fn(buffer: &mut Option<Vec<u8>>) { send(buffer.take()) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { for byte in buffer { *byte ^= 1 } Ok(()) }
    keep(buffer) fn(buffer: &mut [Vec<u8>]) { send(buffer[0].pop()) }
    keep(buffer) fn(buffer: &mut BytesMut) { send(buffer.split()) }
    keep(buffer) fn(buffer: &mut Bytes) { send(buffer.split_to(1)) }
    keep(buffer) fn(buffer: &mut impl Buf) { send(buffer.get_u8()) }
    keep(output) fn(output: &mut Vec<(u8, u8)>) { output.push((1, 2)); Ok(()) }
    keep(output) fn(output: &mut String) { output.push('a'); Ok(()) }
    keep(output) fn(output: &mut String) { *output += "a"; Ok(()) }
    keep(text) fn(text: &mut String) { let sent = text.clone(); *text = String::new(); send(sent) }
    keep(jobs) fn(jobs: &mut HashMap<u8, u8>) { send(jobs.remove(&1)) }
    keep(jobs) fn(jobs: &mut BTreeMap<u8, u8>) { send(jobs.pop_first()) }
    keep(jobs) fn(jobs: &mut BTreeMap<u8, u8>) { while let Some(entry) = jobs.first_entry() { send(entry.remove())? } Ok(()) }
    keep(jobs) fn(jobs: &mut HashSet<u8>) { send(jobs.drain()) }
    keep(jobs) fn(jobs: &mut HashSet<u8>) { send(jobs.take(&1)) }
    keep(view) fn(view: View<'_>) { send(view.buffer.pop()) }
    keep(view) fn(view: &mut View<'_>) { send(take_all(view.buffer)) }
    keep(view) fn(view: View<'_>) { send(take_all(view.buffer)) }
    keep(view) fn(view: View<'_>) { let buffer = view.buffer; send(buffer.pop()) }
    keep(view) fn(view: View<'_>) { for item in view.items { send(item)? } Ok(()) }
    keep(view) fn(view: View<'_>) { send(view.items.into_iter().count()) }
    keep(state) fn(state: &mut State) { send(state.queue.pop_back()) }
    keep(state) fn(state: &mut State) { send(mem::take(state)) }
}

// Locks, cells and atomics.
functions! {
    keep(slot) fn(slot: Arc<Mutex<Option<Vec<u8>>>>) { send(slot.lock().unwrap().take()) }
    keep(queue) fn(queue: Arc<Mutex<Vec<u8>>>) { loop { send(queue.lock().unwrap().pop())? } }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { let mut guard = queue.lock().unwrap(); send(guard.pop()) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { send(take_all(&mut queue.lock().unwrap())) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { let mut guard = queue.lock().unwrap(); send(take_all(&mut guard)) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { if let Ok(mut guard) = queue.try_lock() { guard.clear() } Ok(()) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { *queue.lock().unwrap() = Vec::new(); Ok(()) }
    keep(queue) fn(queue: &RwLock<Vec<u8>>) { queue.write().map_err(|_| io::ErrorKind::Other)?.push(1); Ok(()) }
    keep(queue) fn(queue: Arc<Mutex<Vec<u8>>>) { let shared = Arc::clone(&queue); send(shared.lock().unwrap().pop()) }
    keep(queue) async fn(queue: Arc<tokio::sync::Mutex<Vec<u8>>>) { send(queue.lock().await.pop()) }
    keep(queue) async fn(queue: &tokio::sync::Mutex<tokio::sync::mpsc::Receiver<u8>>) { send(queue.lock().await.recv().await) }
    keep(queue) fn(queue: Rc<RefCell<Vec<u8>>>) { send(queue.borrow_mut().pop()) }
    keep(queue) fn(queue: &RefCell<Vec<u8>>) { send(queue.take()) }
    keep(queue) fn(queue: &Cell<Vec<u8>>) { send(queue.replace(Vec::new())) }
    keep(queue) fn(queue: &RefCell<Vec<u8>>) { send(queue.replace(vec![1])) }
    keep(output) fn(output: &Mutex<Box<dyn Write>>) { writeln!(output.lock().unwrap(), "a") }
    keep(output) fn(output: &Mutex<File>) { let mut guard = output.lock().unwrap(); writeln!(guard, "a"); Ok(()) }
    keep(counter) fn(counter: &AtomicU8) { send(counter.swap(0, Relaxed)) }
    keep(counter) fn(counter: Arc<AtomicU8>) { send(counter.clone().swap(0, Relaxed)) }
    keep(COUNTER) fn() { send(COUNTER.swap(0, Relaxed)) }
    keep(QUEUE) fn() { send(QUEUE.lock().unwrap().pop()) }
}

// Qualified calls, wrappers and less common receivers.
functions! {
    keep(reader) fn(reader: &mut dyn Read) { send(Read::read_to_end(reader, &mut Vec::new())) }
    keep(reader) fn(reader: &mut dyn Read) { send(BufReader::new(&mut *reader).lines().count()) }
    keep(reader) fn(reader: &mut dyn Read) { send(Read::take(reader, 1)) }
    keep(reader) fn(reader: &mut dyn Read) { send((|| reader.bytes().count())()) }
    keep(reader) async fn(reader: &mut dyn Read) { send(async move { reader.bytes().count() }.await) }
    keep(input) fn(input: &io::Stdin) { send(input.read_line(&mut String::new())) }
    keep(input) fn(input: &io::Stdin) { send(input.lock().lines().count()) }
    keep(file) fn(file: &File) { send(file.bytes().count()) }
    keep(file) fn(file: &File) { send(Read::take(file, 1)) }
    keep(file) fn(file: &File) { let alias = file; send(io::read_to_string(alias)) }
    keep(file) fn(file: &File) { send(io::copy(&mut &*file, &mut io::sink())) }
    keep(file) fn(file: &File) { send(io::copy(&mut { file }, &mut io::sink())) }
    keep(file) fn(file: Arc<File>) { send(io::read_to_string(file.as_ref())) }
    keep(file) fn(file: Arc<File>) { send(io::read_to_string(file.clone())) }
    keep(file) fn(file: Option<&File>) { if let Some(file) = file { send(io::read_to_string(file))? } Ok(()) }
    keep(file) fn(file: &Option<File>) { send(io::read_to_string(file.as_ref().unwrap())) }
    keep(file) fn(file: &Option<File>) { send(io::read_to_string(file.as_ref().ok_or(io::ErrorKind::NotFound)?)) }
    keep(file) fn(file: &Option<File>) { if let Some(file) = file.as_ref() { send(io::read_to_string(file))? } Ok(()) }
    keep(file) fn(file: &Option<File>) { send(file.as_ref().unwrap().bytes().count()) }
    keep(self) fn(&self) { send((&self.file).bytes().count()) }
    keep(files) fn(files: &[File]) { for file in files { send(io::read_to_string(file))? } Ok(()) }
    keep(receiver) fn(receiver: &mpsc::Receiver<u8>) { send(receiver.into_iter().count()) }
    keep(receiver) fn(receiver: Arc<Mutex<mpsc::Receiver<u8>>>) { send(receiver.lock().unwrap().try_iter().count()) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { buffer[0] ^= 1; Ok(()) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { send(Vec::pop(buffer)) }
    keep(buffer) fn(buffer: &mut Vec<u8>) { send(Vec::split_off(buffer, buffer.len() / 2)) }
    keep(self) fn(&mut self) { let buffer = &mut self.buffer; send(Vec::split_off(buffer, buffer.len() / 2)) }
    keep(buffer) fn(buffer: &mut Box<Vec<u8>>) { send(buffer.pop()) }
    keep(buffer) fn(buffer: &mut String) { std::fmt::Write::write_str(buffer, "a"); Ok(()) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { send(queue.lock().map(|mut guard| guard.pop())) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { send(queue.lock().unwrap_or_else(|it| it.into_inner()).pop()) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { send(mem::take(&mut *queue.lock().unwrap())) }
    keep(queue) fn(queue: &Mutex<Vec<u8>>) { let guard = &mut *queue.lock().unwrap(); send(take_all(guard)) }
    keep(queue) async fn(queue: Arc<tokio::sync::Mutex<Vec<u8>>>) { send(queue.clone().lock_owned().await.pop()) }
    keep(self) fn(&mut self) { send(self.pending.as_mut().map(|it| take_all(it))) }
    keep(self) fn(&mut self) { send(take_all(self.pending.as_mut().unwrap())) }
    keep(self) fn(&mut self) { send(io::copy(self.reader.as_mut(), &mut io::sink())) }
}

// Fields of `self`.
functions! {
    keep(self) fn(&mut self) { send(mem::take(&mut self.buffer)) }
    keep(self) fn(&mut self) { send(mem::replace(&mut self.count, 0)) }
    keep(self) fn(&mut self) { let mut batch = Vec::new(); mem::swap(&mut batch, &mut self.buffer); send(batch) }
    keep(self) fn(&mut self) { let mut batch = Vec::new(); batch.append(&mut self.buffer); send(batch) }
    keep(self) fn(&mut self) { send(take_all(&mut self.buffer)) }
    keep(self) fn(&mut self) { send(self.buffer.drain(..)) }
    keep(self) fn(&mut self) { send(self.buffer.split_off(0)) }
    keep(self) fn(&mut self) { self.buffer.retain(|byte| *byte > 0); Ok(()) }
    keep(self) fn(&mut self) { self.buffer.extend([1]); Ok(()) }
    keep(self) fn(&mut self) { self.buffer = vec![]; Ok(()) }
    keep(self) fn(&mut self) { self.pending = None; Ok(()) }
    keep(self) fn(&mut self) { self.text.push_str("a"); Ok(()) }
    keep(self) fn(&mut self) { self.bytes.advance(1); Ok(()) }
    keep(self) fn(&mut self) { send(self.slot.take()) }
    keep(self) fn(&mut self) { send(self.slot.take_if(|_| true)) }
    keep(self) fn(&mut self, index: usize) { send(self.slots[index].take()) }
    keep(self) fn(&mut self) { for slot in &mut self.slots { send(slot.take())? } Ok(()) }
    keep(self) fn(&mut self) { send(self.slots.iter_mut().filter_map(|slot| slot.take())) }
    keep(self) fn(&mut self) { send(self.slots.iter_mut().filter_map(Option::take)) }
    keep(self) fn(&mut self) { for (_, state) in self.states.iter_mut().enumerate() { state.queue.clear() } Ok(()) }
    keep(self) fn(&mut self) { send(self.batches.get_mut(&1).unwrap().drain(..)) }
    keep(self) fn(&mut self) { self.batches.entry(1).or_default().push(1); Ok(()) }
    keep(self) fn(&mut self) { send(self.batches.get_mut(&1).and_then(Vec::pop)) }
    keep(self) fn(&mut self) { self.batches.values_mut().for_each(Vec::clear); Ok(()) }
    keep(self) fn(&mut self) { if let Entry::Occupied(entry) = self.batches.entry(1) { send(entry.remove())? } Ok(()) }
    keep(self) fn(&mut self) { send(self.batches.values_mut().find(|it| !it.is_empty()).and_then(|it| it.pop())) }
    keep(self) fn(&mut self) { send(self.batches.values_mut().skip(1).take(2).flat_map(|it| it.drain(..))) }
    keep(self) fn(&mut self) { for batch in self.batches.values_mut().take(2) { send(take_all(batch))? } Ok(()) }
    keep(self) fn(&mut self) { send((&mut self.reader).split(0).count()) }
    keep(self) fn(&mut self) { send(self.stream.as_mut().then(async |item| item)) }
    keep(self) fn(&mut self) { let state = unsafe { self.states.get_unchecked_mut(0) }; send(state.queue.pop_back()) }
    keep(self) fn(&mut self) { unsafe { self.buffer.set_len(0) } Ok(()) }
    keep(self) fn(&mut self) { send(self.get_buffer().drain(..)) }
    keep(self) fn(&mut self) { send(mem::take(self.get_buffer())) }
    keep(self) fn(&mut self) { let buffer = self.get_buffer(); send(buffer.pop()) }
    keep(self) fn(&mut self) { let Self { buffer, .. } = self; send(mem::take(buffer)) }
    keep(self) fn(&mut self) { let (_, slot) = (&self.count, &mut self.slot); send(slot.take()) }
    keep(self) fn(&mut self) { if let Some(buffer) = self.pending.as_mut() { buffer.clear() } Ok(()) }
    keep(self) fn(&mut self) { match self.pending { Some(ref mut buffer) => send(buffer.pop()), None => Ok(()) } }
    keep(self) fn(&mut self) { let queue = if true { &mut Vec::new() } else { &mut self.buffer }; send(queue.pop()) }
    keep(self) fn(&mut self) { send(match 1 { 0 => return Ok(()), _ => { &mut self.buffer } }.pop()) }
    keep(self) fn(&mut self) { send(self.reader.read_line(&mut String::new())) }
    keep(self) fn(&mut self) { send(self.file.read(&mut [0])) }
    keep(self) fn(&mut self) { write!(self.writer, "a") }
    keep(self) fn(&mut self) { send(self.items.by_ref().take(2).count()) }
    keep(self) fn(&mut self) { for item in &mut self.items { send(item)? } Ok(()) }
    keep(self) fn(&mut self) { send(format!("{:?}", self.buffer.pop())) }
    keep(self) fn(&mut self) { #[cfg(all())] self.buffer.clear(); Ok(()) }
    keep(self) fn(self: Pin<&mut Self>) { send(self.get_mut().buffer.pop()) }
    keep(self) async fn(&mut self) { send(self.stream.next().await) }
    keep(self) async fn(&mut self) { tokio::select! { item = self.receiver.recv() => send(item) } }
    keep(self) fn(&self) { send(io::read_to_string(&self.file)) }
    keep(self) fn(&self) { let file = &self.file; send(io::read_to_string(file)) }
    keep(self) fn(&self) { (&self.file).write_all(b"a") }
    keep(self) fn(&self) { send(self.blocking_receiver.recv()) }
    keep(self) fn(&self) { send(self.total.swap(0, Relaxed)) }
    keep(self) fn(&self) { send(self.cell.borrow_mut().split_off(0)) }
    keep(self) fn(&self) { send(self.state.lock().unwrap().queue.pop_front()) }
    keep(self) fn(&self) { send(format!("{:?}", self.state.lock().unwrap().queue.pop_front())) }
    keep(self) fn(&self) { send(mem::take(&mut self.state.lock().unwrap().name)) }
    keep(self) fn(&self) { send(self.get_state().queue.pop_front()) }
    keep(self) fn(&self) { let mut state = self.get_state(); send(state.queue.pop_front()) }
    keep(self) fn(&self) { let mut state = self.get_state(); let state = &mut state.queue; send(state.pop_front()) }
    keep(self) fn(&self) { let mut state = self.get_state(); state.batches.entry(1).or_default().push(1); Ok(()) }
    keep(self) fn(&self) { let mut state = self.get_state(); send(take_all(state.batches.get_mut(&1).unwrap())) }
    keep(self) fn(&self) { let mut state = self.get_state(); send(state.batches.get_mut(&1).map(|it| it.pop())) }
    keep(self) fn(&self) { let mut state = self.get_state(); for batch in state.batches.values_mut() { send(take_all(batch))? } Ok(()) }
    keep(self) fn(&self) { let mut state = self.state.lock().unwrap(); let queue = &mut state.queue; send(queue.pop_front()) }
    keep(self) async fn(&self) { let mut state = self.async_state.write().await; send(state.queue.drain(..)) }
    keep(self) fn(&mut self) { send(self.items.position(|item| item == 0)) }
    keep(self) fn(&self) { send(self.async_state.clone().try_write_owned().unwrap().queue.pop_front()) }
    keep(self) fn(&mut self) { self.buffer.clone_from(&vec![1]); Ok(()) }
    keep(self) fn(&self) { self.cell.borrow_mut().clone_from(&vec![1]); Ok(()) }
    keep(self) fn(&mut self) { (self.count, self.buffer) = (1, vec![1]); Ok(()) }
    keep(self) fn(&mut self) { let text; (text, self.text) = (self.text.clone(), String::new()); send(text) }
    keep(self) fn(&self) { (_, self.get_state().queue) = (1, [1].into()); Ok(()) }
    keep(self) fn(&mut self) { self.text = format!("{}a", self.text); Ok(()) }
    keep(self) fn(&mut self) { self.text = self.text.clone() + "a" + "b"; Ok(()) }
    keep(text) fn(text: &mut String) { *text = format!("{text}a"); Ok(()) }
    keep(self) fn(&self) { self.get_state().batches.entry(1).or_default().push(1); Ok(()) }
    keep(self) fn(&self) { self.get_state().batches.get_mut(&1).unwrap().extend([1]); Ok(()) }
    keep(self) fn(&mut self) { if let Entry::Occupied(mut entry) = self.batches.entry(1) { entry.get_mut().push(1) } Ok(()) }
    keep(self) fn(&self) { let mut state = self.get_state(); match state.batches.entry(1) { Entry::Occupied(mut entry) if true => send(entry.get_mut().pop()), _ => Ok(()) } }
    keep(self) fn(&mut self) { for buffer in [&mut self.buffer] { send(buffer.pop())? } Ok(()) }
    keep(self) fn(&mut self) { send(self.pending.as_mut().map(take_all)) }
    keep(self) fn(&mut self) { send(self.batches.values_mut().flat_map(take_all).count()) }
    keep(self) fn(&self) { let mut state = self.get_state(); send(state.batches.get_mut(&1).map(take_all)) }
    keep(self) fn(&mut self) { for (slot, _) in self.slots.iter_mut().zip(0..) { send(slot.take())? } Ok(()) }
    keep(self) fn(&mut self) { for (_, slot) in (0..).zip(self.slots.iter_mut()) { send(slot.take())? } Ok(()) }
    keep(self) fn(&mut self) { send((0..).zip(self.slots.iter_mut()).enumerate().map(|(_, (_, slot))| slot.take())) }
    keep(queue) fn(&mut self, queue: &mut State) { let (_, queue) = (&mut self.count, &mut queue.queue); send(queue.pop_front()) }
    keep(self) fn(&mut self) { let mut rows = vec![1]; let (first, _) = if true { (&mut rows, &mut self.buffer) } else { (&mut self.buffer, &mut rows) }; send(first.pop()) }
    keep(self) fn(&self) { if let Some(batch) = self.get_state().batches.get_mut(&1) { batch.push(1) } Ok(()) }
}

macro_rules! blocks {
    ($(keep($kept:tt) ($($parameters:tt)*) $code:expr;)*) => {$(
        const _: () = {
            fn run($($parameters)*) {
                #[cfg(not(feature = "keep"))]
                let _ = retry_block!($code);
                #[cfg(feature = "keep")]
                let _ = retry_block!(keep($kept), $code);
            }
        };
    )*};
}

// Variables that a block captures.
blocks! {
    keep(queue) (mut queue: Vec<u8>) { send(queue.pop()) };
    keep(queue) (mut queue: Vec<u8>) { queue.push(1); send(()) };
    keep(queue) (mut queue: Vec<u8>) { queue = Vec::new(); send(()) };
    keep(queue) (mut queue: Vec<u8>) async move { send(take_all(&mut queue)) };
    keep(queue) (queue: &mut Vec<u8>) async { send(take_all(queue)) };
    keep(queue) (queue: Arc<Mutex<Vec<u8>>>) || send(queue.lock().unwrap().pop());
    keep(slot) (mut slot: Option<u8>) { send(slot.take()) };
    keep(count) (mut count: u8) { send(mem::take(&mut count)) };
    keep(file) (mut file: File) { send(file.read_to_end(&mut Vec::new())) };
    keep(file) (file: &File) { send(io::read_to_string(file)) };
    keep(file) (file: &NamedTempFile) { send(io::read_to_string(file)) };
    keep(file) (file: File) { send(io::read_to_string(&file)) };
    keep(items) (mut items: impl Iterator) { for item in &mut items { send(item)? } send(()) };
    keep(queue) (queue: &mut Vec<u8>) async { tokio::select! { biased; it = async { take_all(queue) } => send(it) } };
    keep(queue) (queue: &mut Vec<u8>) { send(format!("{:?}", take_all(queue))) };
    keep(queue) (queue: &mut Vec<u8>) { send(Vec::split_off(queue, queue.len() / 2)) };
    keep(worker) (worker: &mut Worker) async { send(worker.receiver.recv().await) };
}

macro_rules! async_trait_methods {
    ($(keep($kept:tt) ($($parameters:tt)*) $body:block)*) => {$(
        const _: () = {
            #[async_trait::async_trait(?Send)]
            trait Case {
                async fn run($($parameters)*) -> io::Result<()>;
            }
            #[async_trait::async_trait(?Send)]
            impl Case for Worker {
                #[cfg_attr(not(feature = "keep"), retry)]
                #[cfg_attr(feature = "keep", retry(keep($kept)))]
                async fn run($($parameters)*) -> io::Result<()> $body
            }
        };
    )*};
}

async_trait_methods! {
    keep(self) (&mut self) { send(self.buffer.pop()) }
    keep(self) (&self) { send(self.get_state().queue.pop_front()) }
    keep(output) (&self, output: &mut Vec<u8>) { send(take_all(output)) }
    keep(file) (&self, file: &File) { send(io::read_to_string(file)) }
}
