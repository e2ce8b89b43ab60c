//! Gives each write of a call its own key, and the same key on every attempt.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::attempt_id::{AttemptId, PerAttempt};
use super::request_id::RequestId;

/// The keys of one call's writes, by the hash of their path.
#[derive(Debug, Default)]
pub(crate) struct WriteKeys(BTreeMap<u64, PathKeys>);

#[derive(Debug, Default)]
struct PathKeys {
    /// In the order of their first use.
    keys: Vec<WriteKey>,
    /// The index after the highest that the attempt has used.
    next_index: PerAttempt<usize>,
    by_content: BTreeMap<u64, Occurrences>,
}

#[derive(Debug)]
struct WriteKey {
    key: Uuid,
    /// The content of the latest write that was given the key.
    content: u64,
    is_used: PerAttempt<bool>,
}

/// The keys that have been given to writes with identical content.
#[derive(Debug, Default)]
struct Occurrences {
    indices: Vec<usize>,
    used_count: PerAttempt<usize>,
}

impl WriteKeys {
    /// The key for the write `id` in `attempt`.
    ///
    /// It is the key of an identical write of another attempt, so that a resumed batch keeps its
    /// keys. Otherwise it is the key of the next write to that path, whose payload may differ only
    /// in a timestamp. Otherwise it is new, and `first_key` if it is the call's first.
    pub(crate) fn assign_key(
        &mut self,
        id: RequestId,
        attempt: AttemptId,
        first_key: Uuid,
    ) -> Uuid {
        let is_first = self.0.is_empty();
        let PathKeys { keys, next_index, by_content } = self.0.entry(id.path).or_default();
        let identical_index = by_content.get_mut(&id.content).and_then(|occurrences| {
            let mut candidates =
                occurrences.indices.iter().enumerate().skip(occurrences.used_count.get(attempt));
            let (position, &index) = candidates.find(|&(_, &index)| {
                keys[index].content == id.content && !keys[index].is_used.get(attempt)
            })?;
            occurrences.used_count.set(attempt, position + 1);
            Some(index)
        });
        let index = identical_index.unwrap_or(next_index.get(attempt));
        if index == keys.len() {
            let key = if is_first { first_key } else { Uuid::new_v4() };
            keys.push(WriteKey { key, content: id.content, is_used: PerAttempt::default() });
        }
        if identical_index.is_none() {
            // The key now belongs to this write, and the one that had it must not find it again.
            let old_content = std::mem::replace(&mut keys[index].content, id.content);
            if by_content.get(&old_content).is_some_and(|old| old.indices == [index]) {
                by_content.remove(&old_content);
            }
            let occurrences = by_content.entry(id.content).or_default();
            occurrences.indices.push(index);
            occurrences.used_count.set(attempt, occurrences.indices.len());
        }
        next_index.set(attempt, next_index.get(attempt).max(index + 1));
        keys[index].is_used.set(attempt, true);
        keys[index].key
    }
}
