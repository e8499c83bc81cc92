//! The behaviour of MiniJinja 2.
//!
//! `template.toml` templates were written for it, and their output must not change. MiniJinja 3 moved
//! towards Python in how it prints lists, orders maps, divides and capitalises; this moves it back.

mod letters;
mod numbers;
mod order;
mod printing;

pub use printing::string;

pub fn restore(environment: &mut minijinja::Environment<'static>) {
    printing::restore(environment);
    numbers::restore(environment);
    order::restore(environment);
    letters::restore(environment);
}
