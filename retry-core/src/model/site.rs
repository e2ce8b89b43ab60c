//! What is fixed about one retrying function.

use std::sync::atomic::AtomicU32;

use super::effect::{Cause, Effect};
use super::intern::Interner;
use super::policy::Policy;

/// One retrying function or block. Its address is its identity.
#[derive(Debug)]
pub struct Site {
    /// The policy, unless the call has its own.
    pub policy: Policy,
    pub(crate) timer: Timer,
    /// How many of its default throttles, in any runtime, need to record successes.
    pub(crate) active_throttle_count: AtomicU32,
    /// What enclosing calls see if a call is not `idempotent` and may have applied.
    pub(crate) write_effect: Effect,
    /// What they see if a call is in doubt only about steps that are safe to repeat.
    pub(crate) unresolved_effect: Effect,
}

/// What performs a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// The runtime's timer, if there is one.
    BuiltIn,
    /// A `sleep` function, or the blocked thread.
    Supplied,
}

impl Site {
    /// The site of a function or block.
    #[must_use]
    pub const fn new(name: &'static str, policy: Policy, timer: Timer) -> Self {
        Self {
            policy,
            timer,
            active_throttle_count: AtomicU32::new(0),
            write_effect: Effect::new(name, Cause::Call),
            unresolved_effect: Effect::new(name, Cause::UnresolvedCall),
        }
    }

    /// The site that all adapters named `name` share. Each of their calls counts as one request,
    /// and has its own policy.
    pub(crate) fn intern(name: &'static str) -> &'static Self {
        static SITES: Interner<Site> = Interner::new();
        SITES.get_or_insert(name, Self::for_adapter)
    }

    /// An adapter's site that is not shared by `name`.
    pub(crate) fn for_adapter(name: &'static str) -> Self {
        Self {
            write_effect: Effect::new(name, Cause::ServiceRequest),
            ..Self::new(name, Policy::DEFAULT, Timer::BuiltIn)
        }
    }

    /// The operation's name in events.
    #[inline]
    pub(crate) fn get_name(&self) -> &'static str {
        self.write_effect.name
    }

    #[inline]
    pub(crate) fn get_id(&self) -> SiteId {
        SiteId(std::ptr::from_ref(self).addr())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteId(usize);

/// A set of sites in one word, with false positives. It lets a success check with one load that
/// nothing subscribes to it.
#[derive(Clone, Copy)]
pub(crate) struct SiteSet(u64);

impl SiteSet {
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const ALL: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn may_contain(self, site: SiteId) -> bool {
        self.0 & Self::get_bit(site) != 0
    }

    fn get_bit(site: SiteId) -> u64 {
        1 << (site.0 / size_of::<Site>() % 64)
    }
}

impl FromIterator<SiteId> for SiteSet {
    fn from_iter<I: IntoIterator<Item = SiteId>>(sites: I) -> Self {
        Self(sites.into_iter().map(Self::get_bit).fold(0, |set, bit| set | bit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_site_id(index: usize) -> SiteId {
        SiteId(index * size_of::<Site>())
    }

    #[test]
    fn sites_that_share_a_bit_are_both_contained() {
        let set: SiteSet = [make_site_id(1), make_site_id(65)].into_iter().collect();
        assert!(set.may_contain(make_site_id(1)) && set.may_contain(make_site_id(65)));
    }

    #[test]
    fn neighbouring_sites_are_distinguished() {
        for member in 0..64 {
            let set: SiteSet = [make_site_id(member)].into_iter().collect();
            assert!((0..64).all(|other| set.may_contain(make_site_id(other)) == (other == member)));
        }
    }
}
