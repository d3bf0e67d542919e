//! Turns a panic into a value that says where it happened.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// `Some` while this thread is inside [`catch`]; then holds the last panic's text.
    static REPORT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`. The error is the text that the panic would have printed.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            REPORT.with_borrow_mut(|report| match report {
                Some(report) => *report = info.to_string(),
                None => usual(info),
            });
        }));
    });
    let outer = REPORT.replace(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let report = REPORT.replace(outer);
    result.map_err(|_| report.unwrap_or_default())
}
