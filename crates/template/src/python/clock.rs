//! Dates and times: C's `strftime`, the `now` tag, and Python's `datetime`.

use std::fmt;
use std::sync::Arc;

use jiff::fmt::strtime::{self, BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};

use super::call::Call;
use super::{Draws, Pins, Result, fail, unsupported};

fn invalid(error: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidOperation, error.to_string())
}

/// `microseconds` is what `%f` gives, which Python's `datetime` knows and its `time` does not.
fn strftime(time: &ZonedDateTime, pattern: &str, microseconds: &str) -> Result<String> {
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let parts = pattern.split("%%").map(|part| {
        let zone = if time.offset().is_zero() { "UTC" } else { "%Z" };
        let part = part
            .replace("%f", microseconds)
            .replace("%Z", zone)
            .replace("%Q", "%%Q")
            .replace("%N", "%%N");
        BrokenDownTime::from(time)
            .to_string_with_config(&config, part)
            .map_err(invalid)
    });
    Ok(parts.collect::<Result<Vec<_>>>()?.join("%"))
}

/// `{% now zone + shift, format %}`
pub(super) fn now_tag(state: &mut State, zone: &Value, call: &Call<'_>) -> Result {
    let [pattern, sign, shift] = call.bind(["format", "sign", "shift"])?;
    let pins = &Draws::of(state)?.pins;
    let mut time = match zone.as_str().unwrap_or("local") {
        "local" => pins.local(),
        "utc" | "UTC" | "Z" => pins.now.with_time_zone(TimeZone::UTC),
        name => {
            let offset = || Some(TimeZone::fixed(strtime::parse("%:z", name).ok()?.offset()?));
            pins.now
                .with_time_zone(offset().map_or_else(|| TimeZone::get(name).map_err(invalid), Ok)?)
        }
    };
    for part in shift
        .optional_string()?
        .into_iter()
        .flat_map(|shift| shift.split(','))
    {
        let (unit, amount) = part.split_once('=').unwrap_or((part, ""));
        let Ok(amount) = format!("{}{}", sign.string()?, amount.trim()).parse::<i64>() else {
            return unsupported(format_args!("the shift `{part}`"));
        };
        let span = match unit.trim() {
            "years" => Span::new().try_years(amount),
            "quarters" => Span::new().try_months(amount.saturating_mul(3)),
            "months" => Span::new().try_months(amount),
            "weeks" => Span::new().try_weeks(amount),
            "days" => Span::new().try_days(amount),
            "hours" => Span::new().try_hours(amount),
            "minutes" => Span::new().try_minutes(amount),
            "seconds" => Span::new().try_seconds(amount),
            _ => return unsupported(format_args!("the shift `{part}`")),
        };
        time = span
            .and_then(|span| time.checked_add(span))
            .map_err(invalid)?;
    }
    strftime(&time, pattern.string_or("%Y-%m-%d")?, "000000").map(Value::from)
}

/// `format | strftime(second)`
pub(super) fn strftime_filter(state: &mut State, pattern: &Value, call: &Call<'_>) -> Result {
    let mut time = Draws::of(state)?.pins.local();
    if let Some(second) = call.one("second")?.given() {
        let second = super::filters::to_integer(second)?
            .as_i64()
            .unwrap_or(i64::MAX);
        time = Timestamp::from_second(second)
            .map_err(invalid)?
            .to_zoned_datetime(time.time_zone().clone());
    }
    let Some(pattern) = pattern.as_str() else {
        return fail("`strftime` takes its format as a string");
    };
    strftime(&time, pattern, "%%f").map(Value::from)
}

/// A `datetime` with no zone, and how it prints.
#[derive(Debug)]
pub(super) struct Moment(ZonedDateTime, &'static str);

impl Moment {
    const WHOLE: &str = "%Y-%m-%d %H:%M:%S";

    pub fn utc(pins: &Pins) -> Self {
        Self(pins.now.with_time_zone(TimeZone::UTC), Self::WHOLE)
    }

    pub fn parse(_: &mut State, text: &Value, call: &Call<'_>) -> Result {
        let fields = strtime::parse(
            call.one("format")?.string_or(Self::WHOLE)?,
            text.to_string(),
        )
        .map_err(invalid)?;
        let time = fields
            .to_datetime()
            .and_then(|time| time.to_zoned_datetime(TimeZone::UTC));
        Ok(Value::from_object(Self(
            time.map_err(invalid)?,
            Self::WHOLE,
        )))
    }

    pub fn format(&self, pattern: &str) -> Result<String> {
        strftime(
            &self.0,
            &pattern.replace("%z", "").replace("%Z", ""),
            "000000",
        )
    }
}

impl Object for Moment {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let time = &self.0;
        Some(match key.as_str()? {
            "year" => time.year().into(),
            "month" => time.month().into(),
            "day" => time.day().into(),
            "hour" => time.hour().into(),
            "minute" => time.minute().into(),
            "second" => time.second().into(),
            "microsecond" => 0.into(),
            _ => return None,
        })
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        name: &str,
        arguments: &[Value],
    ) -> Result {
        match (name, arguments) {
            ("strftime", [pattern]) => self.format(&pattern.to_string()).map(Value::from),
            ("isoformat", []) => self.format(&self.1.replace(' ', "T")).map(Value::from),
            ("date", []) => Ok(Value::from_object(Self(self.0.clone(), "%Y-%m-%d"))),
            ("weekday", []) => Ok(self.0.weekday().to_monday_zero_offset().into()),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.format(self.1).map_err(|_| fmt::Error)?)
    }
}
