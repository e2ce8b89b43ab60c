//! A step inside an attempt that decides whether the attempt may be repeated.

use super::intern::Interner;

/// A step, by the name that the log gives it. It is always static, so reporting it allocates
/// nothing.
#[derive(Debug, PartialEq, Eq)]
pub struct Effect {
    pub(crate) name: &'static str,
    pub(crate) cause: Cause,
    kind: EffectKind,
}

/// What the step was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    None,
    RepeatableRequest,
    /// A request that is not repeatable.
    Request,
    /// A request through an adapter that is not `idempotent`.
    ServiceRequest,
    /// A nested call that ended in doubt about steps that are safe to repeat.
    UnresolvedCall,
    /// A nested call that is not `idempotent`.
    Call,
    MarkApplied,
    GeneratedKey,
    /// A keyed request that was refused as a possible duplicate.
    ChangedKey,
    RunningTask,
    TrackingLimit,
}

/// How an effect restricts enclosing calls, from the least restrictive to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EffectKind {
    None,
    /// It restricts nothing, and shows that the call's requests are visible.
    Repeatable,
    /// It stops retries, unless an `idempotent` call around it succeeds.
    Write,
    /// It stops retries, but frees an idempotency record.
    Unresolved,
    /// It always stops retries.
    Applied,
}

impl EffectKind {
    pub(crate) const COUNT: usize = Self::Applied as usize + 1;
}

impl Effect {
    pub(crate) const NONE: Self = Self::new("", Cause::None);
    pub(crate) const REPEATABLE_REQUEST: Self = Self::new("a request", Cause::RepeatableRequest);
    pub(crate) const CHANGED_KEY: Self = Self::new("a keyed request", Cause::ChangedKey);
    pub(crate) const TRACKING_LIMIT: Self = Self::new("tracking limit", Cause::TrackingLimit);

    pub(crate) const fn new(name: &'static str, cause: Cause) -> Self {
        Self { name, cause, kind: cause.get_kind() }
    }

    /// The use of the generated idempotency key of the function `name`.
    #[must_use]
    pub const fn for_generated_key(name: &'static str) -> Self {
        Self::new(name, Cause::GeneratedKey)
    }

    /// A request that is not repeatable.
    pub(crate) fn for_request(name: &str) -> &'static Self {
        static EFFECTS: Interner<Effect> = Interner::new();
        EFFECTS.get_or_insert_bounded(name, "a request", |name| Self::new(name, Cause::Request))
    }

    #[inline]
    pub(crate) fn get_kind(&self) -> EffectKind {
        self.kind
    }
}

impl Cause {
    const fn get_kind(self) -> EffectKind {
        match self {
            Self::None => EffectKind::None,
            Self::RepeatableRequest => EffectKind::Repeatable,
            Self::Request | Self::ServiceRequest => EffectKind::Write,
            Self::UnresolvedCall => EffectKind::Unresolved,
            Self::Call
            | Self::MarkApplied
            | Self::GeneratedKey
            | Self::ChangedKey
            | Self::RunningTask
            | Self::TrackingLimit => EffectKind::Applied,
        }
    }
}
