//! The HTML report of a pack's run, and the site that collects such reports.
//!
//! Everything here works from `results.json` and its output folder alone. A site is a folder or a
//! Git tree that holds output folders as `<branch>/<lane>/`, with a page above each of the two.

mod folder;
mod html;
mod page;
mod plot;
mod publish;
mod site;

pub use page::write_page;
pub use publish::{BRANCH, Published, publish};
pub use site::generate_index;

/// The file name of every page.
pub const PAGE: &str = "index.html";

const IO: &str = "comfy::report::io";
const NO_RESULTS: &str = "comfy::report::no_results";
