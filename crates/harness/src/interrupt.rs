//! Ctrl-C, and its kin SIGTERM and SIGHUP.
//!
//! By default they end the program at once, and its children with it. Work that has something to
//! clean up holds a [`Deferred`] and checks [`requested`]. A second signal always ends the program.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::{Diagnostic, Result};

pub const CODE: &str = "run::interrupted";
pub const EXIT_STATUS: u8 = 130;

static REQUESTED: AtomicBool = AtomicBool::new(false);
static DEFERRED: AtomicUsize = AtomicUsize::new(0);

#[must_use = "signals are deferred only while this lives"]
pub struct Deferred(());

pub fn defer() -> Deferred {
    static INSTALL: Once = Once::new();
    DEFERRED.fetch_add(1, Ordering::SeqCst);
    INSTALL.call_once(|| {
        // Without a handler a signal simply ends the program, which is safe.
        ctrlc::set_handler(on_signal).ok();
    });
    Deferred(())
}

impl Drop for Deferred {
    fn drop(&mut self) {
        DEFERRED.fetch_sub(1, Ordering::SeqCst);
    }
}

fn on_signal() {
    if REQUESTED.swap(true, Ordering::SeqCst) || DEFERRED.load(Ordering::SeqCst) == 0 {
        std::process::exit(EXIT_STATUS.into());
    }
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::SeqCst)
}

/// An error once the user has asked to stop.
pub fn check() -> Result<()> {
    if requested() {
        return Err(Diagnostic::error(CODE, "interrupted"));
    }
    Ok(())
}
