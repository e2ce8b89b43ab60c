//! A write in three steps that is safe to retry: store a post, invalidate a cache, post to a feed.
//!
//! The whole function runs again after any failure, so each step has to be harmless the second
//! time. An id that the client makes once, outside the retries, does that for the row and the feed.
//!
//! Run it with `cargo run --example blog --features sqlx`.

use std::io::{self, ErrorKind};

use retry_core::{Transient, retry};
use sqlx::{Connection, Executor, SqliteConnection, query, query_scalar};
use uuid::Uuid;

#[derive(Debug, thiserror::Error, Transient)]
enum BlogError {
    #[error("database: {0}")]
    #[transient(transparent)]
    Database(#[from] sqlx::Error),
    #[error("network: {0}")]
    #[transient(transparent)]
    Network(#[from] io::Error),
}

#[retry(idempotent, base_ms = 5)]
async fn create_post(blog: &mut Blog, id: Uuid, title: &str) -> Result<(), BlogError> {
    blog.insert(id, title).await?;
    blog.invalidate_cache()?;
    blog.post_to_feed(id).await
}

struct Blog {
    db: SqliteConnection,
    front_page: Option<&'static str>,
    /// Stands in for a feed service, which has a store of its own.
    feed: SqliteConnection,
    network: Network,
}

impl Blog {
    async fn new(network: Network) -> sqlx::Result<Self> {
        let mut db = SqliteConnection::connect(":memory:").await?;
        db.execute("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT NOT NULL)").await?;
        let mut feed = SqliteConnection::connect(":memory:").await?;
        feed.execute("CREATE TABLE entries (idempotency_key TEXT UNIQUE)").await?;
        Ok(Self { db, front_page: Some("no posts yet"), feed, network })
    }

    /// A duplicate id can only be an earlier attempt of this call, so it is a success.
    async fn insert(&mut self, id: Uuid, title: &str) -> Result<(), BlogError> {
        self.network.carry(Step::Insert, Leg::Request)?;
        query("INSERT INTO posts VALUES (?, ?) ON CONFLICT (id) DO NOTHING")
            .bind(id.to_string())
            .bind(title)
            .execute(&mut self.db)
            .await?;
        Ok(self.network.carry(Step::Insert, Leg::Reply)?)
    }

    /// Deleting twice is the same as deleting once.
    fn invalidate_cache(&mut self) -> io::Result<()> {
        self.network.carry(Step::Invalidate, Leg::Request)?;
        self.front_page = None;
        self.network.carry(Step::Invalidate, Leg::Reply)
    }

    /// The feed ignores a key that it has seen.
    async fn post_to_feed(&mut self, key: Uuid) -> Result<(), BlogError> {
        self.network.carry(Step::Feed, Leg::Request)?;
        query("INSERT INTO entries VALUES (?) ON CONFLICT DO NOTHING")
            .bind(key.to_string())
            .execute(&mut self.feed)
            .await?;
        Ok(self.network.carry(Step::Feed, Leg::Reply)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Insert,
    Invalidate,
    Feed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Leg {
    Request,
    Reply,
}

/// Loses one message, once.
struct Network {
    loses: Option<(Step, Leg)>,
}

impl Network {
    fn carry(&mut self, step: Step, leg: Leg) -> io::Result<()> {
        match self.loses.take_if(|lost| *lost == (step, leg)) {
            None => Ok(()),
            Some((_, Leg::Request)) => Err(ErrorKind::ConnectionRefused.into()),
            Some((_, Leg::Reply)) => Err(ErrorKind::ConnectionReset.into()),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> anyhow::Result<()> {
    for step in [Step::Insert, Step::Invalidate, Step::Feed] {
        for leg in [Leg::Request, Leg::Reply] {
            let mut blog = Blog::new(Network { loses: Some((step, leg)) }).await?;
            create_post(&mut blog, Uuid::new_v4(), "Hello").await?;

            let rows: i64 =
                query_scalar("SELECT count(*) FROM posts").fetch_one(&mut blog.db).await?;
            let entries: i64 =
                query_scalar("SELECT count(*) FROM entries").fetch_one(&mut blog.feed).await?;
            println!("{step:?}, {leg:?} lost: {rows} row, {entries} feed entry");
            assert_eq!(blog.network.loses, None, "the failure was never injected");
            assert_eq!((rows, entries, blog.front_page), (1, 1, None));
        }
    }
    Ok(())
}
