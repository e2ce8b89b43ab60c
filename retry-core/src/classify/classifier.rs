//! Applies the classifiers `when` and `when_ok`.

use crate::model::class::Class;
use crate::model::transient::Transient;
use crate::model::verdict::{IntoVerdict, Origin, Verdict};

/// The verdict of `when`, completed with `own_verdict`, which is what the error says of itself.
pub fn classify_error<E: ?Sized, V: IntoVerdict>(
    error: &E,
    own_verdict: Option<Verdict>,
    classify: impl FnOnce(&E) -> V,
) -> Verdict {
    let verdict = classify(error).into_verdict();
    own_verdict.map_or(verdict, |own_verdict| merge_verdicts(verdict, own_verdict))
}

fn merge_verdicts(mut verdict: Verdict, own_verdict: Verdict) -> Verdict {
    if own_verdict.may_have_applied() && !verdict.may_have_applied() {
        // Asking for a retry declares it safe. Declining one says nothing of the effect.
        let is_safe = own_verdict.is_safe_to_repeat() || verdict.class != Class::Permanent;
        verdict = verdict.with_possible_effect(true).with_safe_repeat(is_safe);
    }
    verdict.retry_after = verdict.retry_after.max(own_verdict.retry_after);
    verdict.category = verdict.category.or(own_verdict.category);
    verdict.http_status = verdict.http_status.or(own_verdict.http_status);
    verdict
}

/// The verdict of `when_ok`, or `None` if it accepts the value.
#[inline]
pub fn classify_value<T, V: IntoVerdict>(
    value: &T,
    classify: impl FnOnce(&T) -> V,
) -> Option<Verdict> {
    let mut verdict = classify(value).into_verdict();
    if V::IS_POLLING {
        verdict.origin = Origin::Polling;
        verdict.category = Some("NotReady");
    }
    verdict.is_transient().then_some(verdict)
}
