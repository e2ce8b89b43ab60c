//! Optimistic locking: read, change, and write if nobody else has.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue;
use retry_core::{Class, Policy, Transient, Verdict, mark_applied, policy, retry_block};

use super::history::History;
use super::table::{Item, Put, Table};
use super::update_error::UpdateError;
use crate::sdk::{classify, classify_read};

/// A table whose items are changed under optimistic locking.
///
/// It adds the attributes `_version` and `_writes` to an item, and every writer of that item must
/// go through it. It needs `dynamodb:GetItem` and `dynamodb:PutItem`.
///
/// ```
/// use aws_sdk_dynamodb::types::AttributeValue::S;
/// use retry_aws::dynamodb::{Item, UpdateError, VersionedTable};
///
/// async fn ship_order(orders: &VersionedTable, id: &str) -> Result<Item, UpdateError<&'static str>> {
///     orders.update([("id", S(id.into()))], |order| {
///         let mut order = order.ok_or("no such order")?;
///         order.insert("state".into(), S("shipped".into()));
///         Ok(order)
///     }).await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct VersionedTable {
    table: Table,
    policy: Policy,
}

impl VersionedTable {
    /// Updates items in `table`, which may have any key.
    pub fn new(client: &Client, table: impl Into<String>) -> Self {
        let policy = policy!(max = 20, base_ms = 25, max_delay_ms = 5000, jitter = full);
        Self { table: Table::new(client, table.into()), policy }
    }

    /// Replaces the default of 20 attempts, with waits from 25 ms to 5 s and `full` jitter.
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Replaces the item at `key` with what `change` makes of it, and returns the new item.
    ///
    /// `change` gets `None` if there is no item. It runs again after each conflict, so it should
    /// have no effects. The key is added to what it returns. A write that was applied, or
    /// whose outcome is unknown when the update ends or is dropped, is an [effect](mark_applied)
    /// in enclosing calls.
    ///
    /// # Errors
    ///
    /// See [`UpdateError`].
    pub async fn update<E>(
        &self,
        key: impl IntoIterator<Item = (impl Into<String>, AttributeValue)>,
        mut change: impl FnMut(Option<Item>) -> Result<Item, E>,
    ) -> Result<Item, UpdateError<E>> {
        let key = key.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let mut update =
            Update { table: &self.table, key, unresolved_write: None, may_have_applied: false };
        let result = retry_block!(
            policy = self.policy,
            idempotent,
            name = "dynamodb_update",
            when = |error| match error {
                // The write's id has left the item's history, so no retry can resolve it.
                UpdateError::InDoubt(_) => Verdict::new(Class::Permanent),
                other => Verdict::of(other),
            },
            async { update.run_attempt(&mut change).await }
        )
        .await;
        match result {
            Err(UpdateError::Request { source, .. }) if update.unresolved_write.is_some() => {
                Err(UpdateError::InDoubt(Some(source)))
            }
            result => result,
        }
    }
}

struct Update<'a> {
    table: &'a Table,
    key: Item,
    /// A write that may have been applied. It is sent again unchanged, which its condition makes
    /// safe, until its outcome is known.
    unresolved_write: Option<Write>,
    may_have_applied: bool,
}

// The retry loop is `idempotent`, but the update is not: running it again applies another change.
impl Drop for Update<'_> {
    fn drop(&mut self) {
        if self.may_have_applied {
            mark_applied();
        }
    }
}

struct Write {
    item: Item,
    existed: bool,
    before: History,
    after: History,
}

impl Update<'_> {
    async fn run_attempt<E>(
        &mut self,
        change: &mut impl FnMut(Option<Item>) -> Result<Item, E>,
    ) -> Result<Item, UpdateError<E>> {
        let (write, is_resent) = match self.unresolved_write.take() {
            Some(write) => (write, true),
            None => (self.prepare_write(change).await?, false),
        };
        let item = write.item.clone().into_iter().chain(write.after.to_attributes()).collect();
        let key_name = self.key.keys().next().map_or("", String::as_str);
        let put =
            self.table.put_if(item, |put| write.before.add_condition(put, key_name, write.existed));
        self.may_have_applied = true;
        match put.await {
            Ok(Put::Written) => Ok(write.item),
            Ok(Put::Refused(mut found)) => {
                let found = History::take(found.as_mut()).unwrap_or_default();
                if found.includes(&write.after) {
                    Ok(write.item)
                } else if is_resent && !found.covers_writes_since(&write.before) {
                    Err(UpdateError::InDoubt(None))
                } else {
                    self.may_have_applied = false;
                    Err(UpdateError::Conflict)
                }
            }
            Err(error) => {
                let verdict = classify(&error);
                self.may_have_applied = is_resent || verdict.may_have_applied();
                self.unresolved_write = self.may_have_applied.then_some(write);
                Err(UpdateError::Request { source: Box::new(error.into()), verdict })
            }
        }
    }

    async fn prepare_write<E>(
        &self,
        change: &mut impl FnMut(Option<Item>) -> Result<Item, E>,
    ) -> Result<Write, UpdateError<E>> {
        let mut found = self.table.get(self.key.clone()).await.map_err(|error| {
            let verdict = classify_read(&error);
            UpdateError::Request { source: Box::new(error.into()), verdict }
        })?;
        let existed = found.is_some();
        let before = History::take(found.as_mut()).ok_or(UpdateError::InvalidItem)?;
        let mut item = change(found).map_err(UpdateError::Rejected)?;
        item.extend(self.key.clone());
        Ok(Write { item, existed, after: before.append_write(), before })
    }
}
