//! A bounded log of the events that carry data to enclosing calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::effects::PossibleWriteFlag;
use super::history::KeyedRequest;
use super::serial::{Serial, Signal, get_latest_serial};
use super::tasks::TaskLink;
use crate::model::site::SiteId;

/// The most reports that one poll can deliver.
const MAX_REPORTS: usize = 1024;

pub(crate) enum Report {
    /// A function ran out of attempts.
    Exhausted(SiteId),
    Request(KeyedRequest),
    /// A task was given the context. Only the innermost call takes it.
    Task(TaskLink),
}

struct ReportLog {
    /// Oldest first.
    reports: VecDeque<(Serial, Report)>,
    /// The serial of the latest request or task that was evicted.
    lost_serial: Serial,
    /// Outside `reports`, so that errors evict no request.
    latest_error: Option<(Serial, PossibleWriteFlag)>,
}

thread_local! {
    static REPORTS: RefCell<ReportLog> = const {
        let reports = VecDeque::new();
        RefCell::new(ReportLog { reports, lost_serial: Serial::ZERO, latest_error: None })
    };
}

pub(crate) fn push_report(report: Report) {
    // If the log is destroyed, the thread is ending and the report has no reader.
    let _ = REPORTS.try_with(|log| {
        let log = &mut *log.borrow_mut();
        if let (Some((_, Report::Exhausted(last_site))), Report::Exhausted(site)) =
            (log.reports.back(), &report)
            && last_site == site
        {
            log.reports.pop_back();
        }
        if log.reports.len() == MAX_REPORTS
            && let Some((serial, Report::Request(_) | Report::Task(_))) = log.reports.pop_front()
        {
            log.lost_serial = serial;
        }
        Signal::Any.raise();
        log.reports.push_back((get_latest_serial(), report));
    });
}

/// Passes the flag of a new error to the enclosing calls.
pub(super) fn report_error(flag: &PossibleWriteFlag) {
    Signal::Any.raise();
    let error = (get_latest_serial(), Arc::clone(flag));
    let _ = REPORTS.try_with(|log| log.borrow_mut().latest_error = Some(error));
}

/// The flag of the latest error, if it was reported after `start`.
pub(crate) fn find_error_since(start: Serial) -> Option<PossibleWriteFlag> {
    let (serial, flag) = REPORTS.try_with(|log| log.borrow().latest_error.clone()).ok()??;
    (serial > start).then_some(flag)
}

/// Passes each report since `start` to `retain`, oldest first, and removes it if that returns
/// false. Returns false if a request or task since `start` was evicted.
#[must_use]
pub(crate) fn visit_reports(start: Serial, mut retain: impl FnMut(&Report) -> bool) -> bool {
    let visit = |log: &RefCell<ReportLog>| {
        let log = &mut *log.borrow_mut();
        let new_count = log.reports.iter().rev().take_while(|(serial, _)| *serial > start).count();
        let first_index = log.reports.len() - new_count;
        let mut retained_count = first_index;
        for index in first_index..log.reports.len() {
            if retain(&log.reports[index].1) {
                log.reports.swap(retained_count, index);
                retained_count += 1;
            }
        }
        log.reports.truncate(retained_count);
        log.lost_serial <= start
    };
    REPORTS.try_with(visit).unwrap_or(true)
}
