//! The CI workflows that users get.

use crate::read_source;

const PACK: &str = "templates/comfy-pack/template/.github/workflows/comfy-test.yml";
const TEMPLATE: &str = "templates/template/template/.github/workflows/git-tpl.yml";

fn jobs(path: &str) -> String {
    let workflow = read_source(path);
    workflow.split_once("\ndefaults:\n").unwrap().1.to_owned()
}

/// A generated workflow cannot call the reusable one, whose address it does not know.
#[test]
fn generated_and_reusable_workflows_have_the_same_jobs() {
    assert_eq!(jobs(TEMPLATE), jobs(".github/workflows/git-tpl.yml"));
    // GitHub refuses a called job that asks for more than its caller has, even one that is skipped.
    let inheriting = jobs(PACK).replace("    permissions:\n      contents: write\n", "");
    assert_eq!(inheriting, jobs(".github/workflows/comfy-test.yml"));
}
