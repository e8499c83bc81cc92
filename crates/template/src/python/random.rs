//! The clock and the random values of one rendering.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use jigworks_harness::{Diagnostic, OrDiagnostic};
use minijinja::State;
use minijinja::value::{Object, ObjectRepr};
use sha2::{Digest, Sha256};

use super::{Result, fail};

/// The name in the context under which filters find their [`Draws`].
pub(crate) const PINS: &str = "__pins";
const CLOCK: &str = "tpl::eval::clock";

/// What makes a rendering repeatable. Only the clock is ever stored: the seed would reveal secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Pins {
    pub(super) now: ZonedDateTime,
    seed: [u8; 32],
}

impl std::fmt::Debug for Pins {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.clock())
    }
}

impl Pins {
    /// The time of `SOURCE_DATE_EPOCH` or else the present, and a new seed.
    pub fn fresh() -> jigworks_harness::Result<Self> {
        let instant = match std::env::var("SOURCE_DATE_EPOCH")
            .ok()
            .filter(|text| !text.is_empty())
        {
            None => Timestamp::from_second(Timestamp::now().as_second()).ok(),
            Some(text) => text
                .trim()
                .parse()
                .ok()
                .and_then(|seconds| Timestamp::from_second(seconds).ok()),
        };
        let invalid = || {
            Diagnostic::error(CLOCK, "SOURCE_DATE_EPOCH is not a time")
                .with_help("set it to whole seconds since 1970, or unset it")
        };
        // Reading the system's zone lists its whole database, so that waits for a template to ask.
        Self::seeded(
            instant
                .ok_or_else(invalid)?
                .to_zoned_datetime(TimeZone::unknown()),
        )
    }

    /// A stored [`Pins::clock`], and a new seed.
    pub fn at(clock: &str) -> jigworks_harness::Result<Self> {
        let pieces = jiff::fmt::temporal::Pieces::parse(clock)
            .or_diagnostic(CLOCK, || format!("`{clock}` is not a time"))?;
        let instant: Timestamp = clock
            .parse()
            .or_diagnostic(CLOCK, || format!("`{clock}` is not a time"))?;
        Self::seeded(instant.to_zoned_datetime(TimeZone::fixed(
            pieces.to_numeric_offset().unwrap_or(Offset::UTC),
        )))
    }

    /// The same on every machine, for tests: noon UTC on 1 January 2025.
    pub fn fixed() -> Self {
        let noon = Timestamp::from_second(1_735_732_800).unwrap_or_default();
        Self {
            now: noon.to_zoned_datetime(TimeZone::UTC),
            seed: [0; 32],
        }
    }

    fn seeded(now: ZonedDateTime) -> jigworks_harness::Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).or_diagnostic(CLOCK, || "the system gives no random bytes")?;
        Ok(Self { now, seed })
    }

    /// The local time with its offset, as in `2025-01-01T13:00:00+01:00`.
    pub fn clock(&self) -> String {
        let now = self.local();
        now.timestamp()
            .display_with_offset(now.offset())
            .to_string()
    }

    pub(crate) fn seconds(&self) -> i64 {
        self.now.timestamp().as_second()
    }

    /// In a zone that is only an offset, so that a stored clock prints the same.
    pub(super) fn local(&self) -> ZonedDateTime {
        if !self.now.time_zone().is_unknown() {
            return self.now.clone();
        }
        self.now.with_time_zone(TimeZone::fixed(
            TimeZone::system().to_offset(self.now.timestamp()),
        ))
    }
}

/// The random values of one text, which do not depend on any other text.
#[derive(Debug)]
pub(crate) struct Draws {
    pub pins: Pins,
    label: String,
    /// Moves each value to its neighbour, which shows where a rendering depends on chance.
    is_shifted: bool,
    count: AtomicU64,
    has_drawn: Arc<AtomicBool>,
}

impl Object for Draws {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl Draws {
    pub fn new(pins: &Pins, label: &str, is_shifted: bool, has_drawn: &Arc<AtomicBool>) -> Self {
        Self {
            pins: pins.clone(),
            label: label.to_owned(),
            is_shifted,
            count: AtomicU64::new(0),
            has_drawn: Arc::clone(has_drawn),
        }
    }

    pub(super) fn of(state: &State) -> Result<Arc<Self>> {
        let draws = state.lookup(PINS).and_then(|value| value.downcast_object());
        draws.map_or_else(
            || fail("the clock and random values are not available here"),
            Ok,
        )
    }

    /// `bound` is not zero.
    pub(super) fn below(&self, bound: u128) -> u128 {
        self.has_drawn.store(true, Ordering::Relaxed);
        let count = self.count.fetch_add(1, Ordering::Relaxed);
        let digest = Sha256::new()
            .chain_update(self.pins.seed)
            .chain_update(count.to_le_bytes())
            .chain_update(&self.label)
            .finalize();
        let number = digest[..15]
            .iter()
            .fold(0_u128, |number, &byte| number << 8 | u128::from(byte));
        (number + u128::from(self.is_shifted)) % bound
    }

    pub(super) fn index(&self, length: usize) -> usize {
        usize::try_from(self.below(length as u128)).unwrap_or(0)
    }

    pub(super) fn letters(&self, count: usize, alphabet: &str) -> String {
        (0..count)
            .map(|_| char::from(alphabet.as_bytes()[self.index(alphabet.len())]))
            .collect()
    }
}
