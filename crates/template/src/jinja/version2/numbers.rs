//! Division is Euclidean, and a half rounds away from zero.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value, filters};

pub fn restore(environment: &mut Environment<'static>) {
    fn divide(
        left: &Value,
        right: &Value,
        whole: fn(i128, i128) -> Option<i128>,
        real: fn(f64, f64) -> f64,
    ) -> Result<Value, Error> {
        let integer = |value: &Value| {
            i128::try_from(value.clone())
                .ok()
                .filter(|_| value.is_integer() || !value.is_number())
        };
        let float = |value: &Value| f64::try_from(value.clone()).ok();
        let result = match (integer(left), integer(right)) {
            (Some(left), Some(right)) => whole(left, right).map(Value::from),
            _ => float(left)
                .zip(float(right))
                .map(|(left, right)| real(left, right).into()),
        };
        let problem = || {
            format!(
                "cannot divide {} by {}",
                left.kind(),
                if right.is_true() {
                    right.kind().to_string()
                } else {
                    "zero".into()
                }
            )
        };
        result.ok_or_else(|| Error::new(ErrorKind::InvalidOperation, problem()))
    }
    environment.add_filter("__remainder", |left: &Value, right: &Value| {
        divide(left, right, i128::checked_rem_euclid, |left, right| {
            left % right
        })
    });
    environment.add_filter("__quotient", |left: &Value, right: &Value| {
        divide(left, right, i128::checked_div_euclid, f64::div_euclid)
    });
    environment.add_filter(
        "round",
        |value: Value, digits: Option<i32>, method: Option<&str>, options: Kwargs| {
            if method.is_some() || options.args().next().is_some() || !value.is_number() {
                return filters::round(value, digits, method, options);
            } else if value.is_integer() {
                return Ok(value);
            }
            let scale = 10f64.powi(digits.unwrap_or(0));
            Ok(Value::from((scale * f64::try_from(value)?).round() / scale))
        },
    );
    environment.add_test("number", |value: &Value| value.is_number());
    environment.add_test("sequence", |value: &Value| value.kind() == ValueKind::Seq);
}
