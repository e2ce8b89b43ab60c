//! Limits a function to single attempts once it has run out of them inside an enclosing call.
//!
//! A success does not show that the function has recovered, since it may be for another host. So
//! the limit ends only when an attempt has more successes than the previous one had.

use super::frame::{ExhaustedSite, Frame};
use super::stack::{FrameSlot, get_subscribed_sites, with_frames};
use crate::model::site::SiteId;

/// The count assumed for an attempt whose successes took the fast path, and were not counted.
const ASSUMED_SUCCESS_COUNT: u32 = 8;

/// Whether an enclosing call limits `site` to single attempts.
pub(crate) fn is_exhausted(site: SiteId) -> bool {
    let mut is_limited = false;
    visit_entries(site, |entry| is_limited |= entry.success_count <= entry.previous_success_count);
    is_limited
}

/// Whether an enclosing call may limit any function.
#[inline]
pub(crate) fn has_exhausted_sites() -> bool {
    let has_entries =
        |frame: &Frame| matches!(frame, Frame::ExhaustedSites(entries) if !entries.is_empty());
    !get_subscribed_sites().is_empty()
        && with_frames(|frames| Some(frames.iter().any(has_entries))) == Some(true)
}

pub(crate) fn record_nested_success(site: SiteId) {
    visit_entries(site, |entry| entry.success_count = entry.success_count.saturating_add(1));
}

fn visit_entries(site: SiteId, mut visit: impl FnMut(&mut ExhaustedSite)) {
    if get_subscribed_sites().may_contain(site) {
        with_frames(|frames| {
            for frame in frames {
                if let Frame::ExhaustedSites(entries) = frame {
                    entries.iter_mut().filter(|entry| entry.site == site).for_each(&mut visit);
                }
            }
            Some(())
        });
    }
}

/// The functions that ran out of attempts inside one call.
#[derive(Default)]
pub(crate) struct Nesting {
    /// In the running attempt.
    new_sites: Vec<SiteId>,
    /// In attempts that then failed: a [`Frame::ExhaustedSites`], to push around later ones.
    pub(crate) slot: FrameSlot,
}

impl Nesting {
    pub(crate) fn insert(&mut self, site: SiteId) {
        if !self.new_sites.contains(&site) {
            self.new_sites.push(site);
        }
    }

    pub(crate) fn record_failed_attempt(&mut self) {
        let frame = self.slot.frame.get_or_insert(Frame::ExhaustedSites(Vec::new()));
        let Frame::ExhaustedSites(entries) = frame else { return };
        entries.retain_mut(|entry| {
            let success_count = std::mem::take(&mut entry.success_count);
            let Some(index) = self.new_sites.iter().position(|&site| site == entry.site) else {
                // If it succeeded and never gave up, it has recovered.
                return success_count == 0;
            };
            self.new_sites.swap_remove(index);
            entry.previous_success_count = success_count;
            true
        });
        entries.extend(self.new_sites.drain(..).map(|site| ExhaustedSite {
            site,
            success_count: 0,
            previous_success_count: ASSUMED_SUCCESS_COUNT,
        }));
    }
}
