//! `stream::resume` and `http::download` beside their plain forms.

use std::future::ready;
use std::hint::black_box;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::pin::pin;

use anyhow::Result;
use futures_util::{Stream, StreamExt, stream};
use retry_core::{Policy, http, stream::resume};
use tokio::runtime::Runtime;

use crate::timing::{compute_median, measure_seconds};

const ROUND_COUNT: usize = 51;

pub fn run() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    println!("\n{:36}{:>14}{:>14}{:>12}", "ns an item", "plain", "resumable", "throughput");
    compare_streams(&runtime, "integers from memory", 1_000_000, || {
        stream::repeat_with(|| Ok(black_box(0_u64)))
    });
    for (item_size, item_count) in [(64, 200_000), (64 * 1024, 5000)] {
        let item = &vec![1_u8; item_size];
        compare_streams(&runtime, &format!("{item_size} B copied from memory"), item_count, || {
            stream::repeat_with(|| Ok(item.clone()))
        });
        compare_streams(&runtime, &format!("{item_size} B from a channel"), item_count, || {
            let ((sender, mut receiver), item) = (tokio::sync::mpsc::channel(16), item.clone());
            tokio::spawn(async move { while sender.send(Ok(item.clone())).await.is_ok() {} });
            stream::poll_fn(move |cx| receiver.poll_recv(cx))
        });
    }
    for (body_size, request_count) in [(1024, 500), (1 << 20, 50), (100 << 20, 1)] {
        compare_downloads(&runtime, body_size, request_count)?;
    }
    Ok(())
}

fn compare_streams<T, S: Stream<Item = io::Result<T>>>(
    runtime: &Runtime,
    title: &str,
    item_count: u32,
    open: impl Fn() -> S,
) {
    async fn read_items<T>(items: impl Stream<Item = io::Result<T>>, item_count: u32) {
        let mut items = pin!(items);
        for _ in 0..item_count {
            assert!(matches!(black_box(items.next().await), Some(Ok(_))));
        }
    }

    let open_resumable =
        || resume("bench", Policy::DEFAULT, 0_u64, |_| ready(Ok(open())), |offset, _| *offset += 1);
    print_comparison(
        title,
        item_count,
        || runtime.block_on(async { read_items(open(), item_count).await }),
        || runtime.block_on(async { read_items(open_resumable(), item_count).await }),
    );
}

fn compare_downloads(runtime: &Runtime, body_size: usize, request_count: u32) -> Result<()> {
    let url: reqwest::Url = start_server(body_size)?.parse()?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let read_plain = async || {
        let mut response = client.get(url.clone()).send().await.expect("the server is running");
        let mut byte_count = 0;
        while let Some(chunk) = response.chunk().await.expect("the body is complete") {
            byte_count += chunk.len();
        }
        byte_count
    };
    let read_resumable = async || {
        let mut chunks = http::download(client.get(url.clone()), Policy::DEFAULT);
        let mut byte_count = 0;
        while let Some(chunk) = chunks.next().await {
            byte_count += chunk.expect("the body is complete").len();
        }
        byte_count
    };
    print_comparison(
        &format!("a download of {} KiB", body_size / 1024),
        request_count,
        || (0..request_count).for_each(|_| assert_eq!(runtime.block_on(read_plain()), body_size)),
        || {
            (0..request_count)
                .for_each(|_| assert_eq!(runtime.block_on(read_resumable()), body_size));
        },
    );
    Ok(())
}

/// Serves a body of `body_size` bytes on loopback, one connection at a time, and returns its URL.
fn start_server(body_size: usize) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    let head = format!("HTTP/1.1 200 OK\r\netag: \"1\"\r\ncontent-length: {body_size}\r\n\r\n");
    let response = [head.into_bytes(), vec![1; body_size]].concat();
    std::thread::spawn(move || -> io::Result<()> {
        loop {
            let mut connection = &listener.accept()?.0;
            connection.set_nodelay(true)?;
            for line in BufReader::new(connection).lines() {
                if line?.is_empty() {
                    connection.write_all(&response)?;
                }
            }
        }
    });
    Ok(url)
}

/// Runs the two forms in turn. The throughput is the median of each round's ratio.
fn print_comparison(title: &str, item_count: u32, run_plain: impl Fn(), run_resumable: impl Fn()) {
    let rounds: Vec<_> = (0..ROUND_COUNT)
        .map(|_| (measure_seconds(&run_plain), measure_seconds(&run_resumable)))
        .collect();
    let throughput =
        compute_median(rounds.iter().map(|(plain, resumable)| 100.0 * plain / resumable).collect());
    let (plain, resumable): (Vec<_>, Vec<_>) = rounds.into_iter().unzip();
    let [plain, resumable] =
        [plain, resumable].map(|times| compute_median(times) * 1e9 / f64::from(item_count));
    println!("  {title:34}{plain:>14.1}{resumable:>14.1}{throughput:>11.1}%");
}
