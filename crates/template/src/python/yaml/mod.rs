//! YAML 1.1 as `PyYAML` reads and writes it.

mod emit;
mod load;
mod resolve;
mod scalar;

pub(super) use emit::dump_filter;
pub(crate) use load::{Document, Fault, Loader, Reading, load_all, load_one};
