//! The config in its three spellings, and the plans that come from it.

use jigworks_harness::Result;
use jigworks_pack::{ComfyEnv, Config, Lane, Level, Plan};

use crate::Folder;

fn folder(config: &str) -> Folder {
    Folder::with(&format!(
        "--- workflows/blur.json\n--- workflows/sharpen.json\n--- workflows/tests/edge.json\n--- hook.py\n--- comfy-test.toml\n{config}"
    ))
}

fn plans(config: &str) -> Result<Vec<Plan>> {
    let folder = folder(config);
    Plan::all(&folder.path(), &Config::load(&folder.path(), None)?)
}

fn executed(plan: &Plan) -> String {
    let names: Vec<_> = plan.executed().map(|workflow| &*workflow.name).collect();
    format!("{}: {}", plan.lane, names.join(" "))
}

#[test]
fn the_three_spellings_give_one_plan() {
    let spellings = [
        "[test.workflows]\ncpu = ['!edge']\ngpu = 'all'\n[test.platforms]\nlinux = true\nmacos = false\nwindows_portable_gpu = true",
        "[test.workflow]\ncpu = ['blur.json', 'workflows/sharpen']\ncuda = 'all'\n[test.platforms]\nplatforms = ['linux', 'windows_portable_cuda']",
        "\u{feff}[test.workflows]\r\ncpu = { exclude = ['edge'] }\r\ncuda = 'all'\r\n[test.lanes]\r\nlanes = ['linux-cpu', 'macos']\r\n[test.macos-cpu]\r\nenabled = false\r\n[test.windows-portable-cuda]\r\nenabled = true",
    ];
    for spelling in spellings {
        let plans: Vec<_> = plans(spelling).unwrap().iter().map(executed).collect();
        assert_eq!(
            plans,
            [
                "linux-cpu: blur sharpen",
                "windows-portable-cuda: blur sharpen edge"
            ],
            "{spelling}"
        );
    }
}

#[test]
fn every_spelling_of_a_lane_names_its_own_table() {
    for lane in Lane::ALL {
        for name in [
            lane.id.to_owned(),
            lane.key(),
            lane.id.replace('-', "_"),
            lane.key().replace('_', "-"),
        ] {
            let plans = plans(&format!(
                "[test.lanes]\nlanes = ['{name}']\n[test.{name}]\nskip_workflow = true"
            ))
            .unwrap();
            assert!(
                plans[0].lane == lane && !plans[0].has(Level::Execution),
                "{name}"
            );
            assert!(
                Config::schema()["$defs"]["Test"]["properties"][&name].is_object(),
                "{name}"
            );
        }
    }
}

#[test]
fn a_key_with_no_effect_says_so() {
    let folder = folder(
        "[test]\npublish = 'true'\nname = 'x'\n[test.workflows]\nrocm = 'all'\ncpu = ['!edge', 'blur']",
    );
    let notices: Vec<_> = Config::load(&folder.path(), None)
        .unwrap()
        .notices
        .iter()
        .map(ToString::to_string)
        .collect();
    let wanted = ["3: `name`", "2: `publish`", "5: `rocm`", "6: `blur`"]
        .map(|key| format!("comfy-test.toml:{key} has no effect"));
    assert_eq!(notices, wanted);
}

#[test]
fn a_value_that_cannot_work_is_refused_at_its_line() {
    let sha = "a".repeat(64);
    let faults = [
        "[test]\nlevels = []",
        "[test]\nlevels = ['custom']",
        "[test]\ncustom = 'gone.py'",
        "[test]\ncustom = '../hook.py'",
        "[test]\npython_version = 3.10",
        "[test]\npython_version = '3.9'",
        "[test]\ncomfyui_version = 'a125cd84'",
        "[test]\ntorch_version = '2.10'",
        "[test.linux]\nterminal = 'install'",
        "[test.workflows]\ntimeout = 0",
        "[test.workflows]\ntolerance = 0.02",
        "[test.workflows]\ninputs = 'hook.py'",
        "[test.lint]\nallow = ['no-such-rule']",
        "[test.coverage]\ninputs = { A = { x = [] } }",
        &format!("[[test.models]]\npath = '../x'\nurl = 'https://example.com'\nsha256 = '{sha}'"),
    ];
    for fault in faults {
        let error = plans(fault).expect_err(fault);
        assert!(
            error.to_string().starts_with("comfy-test.toml:2: ") && error.help.is_some(),
            "{error}"
        );
    }
    for empty in ["", "[test]", "[test.lanes]\nlanes = []"] {
        assert!(plans(empty).is_err(), "{empty}");
    }
}

#[test]
fn the_keys_of_a_run_are_read() {
    let sha = "A".repeat(64);
    let folder = folder(&format!(
        "[test.workflows]\nsnapshot = ['blur']\ntolerance = 2\ninputs = './workflows/'\n[test.install]\naccept = ['Num_Py']\n[[test.models]]\nurl = 'https://example.com/m'\nsha256 = '{sha}'\npath = 'models/vae/m.pt'"
    ));
    let config = Config::load(&folder.path(), None).unwrap();
    assert_eq!(
        (config.tolerance, &*config.accept[0], config.inputs.clone()),
        (2, "num-py", Some("workflows".into()))
    );
    assert_eq!(
        (config.models[0].path.to_str(), &config.models[0].sha256),
        (Some("vae/m.pt"), &sha.to_lowercase())
    );
    let plan = Plan::new(&folder.path(), &config, Lane::ALL[0]).unwrap();
    assert_eq!(
        plan.workflows
            .iter()
            .map(|workflow| workflow.snapshot)
            .collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_eq!(Config::defaults(&folder.path()).python_version, "3.13");
}

#[test]
fn narrowing_names_what_it_leaves_out_and_adds_nothing() {
    let mut plan = plans("[test.workflows]\ncpu = ['!edge']")
        .unwrap()
        .remove(0);
    assert!(plan.narrow("edge").is_err());
    plan.narrow("blur.json").unwrap();
    assert_eq!(
        (executed(&plan), plan.left_out),
        ("linux-cpu: blur".to_owned(), vec!["sharpen".to_owned()])
    );
}

#[test]
fn comfy_env_files_are_read_in_both_spellings() {
    let folder = Folder::with(
        "--- comfy-env-root.toml\n[node_reqs]\nOld = 'a/b'\n[node_packs]\nNew = { repo = 'c/d' }\n[env_vars]\nN = 1\n--- nodes/x/comfy-env.toml\n[cuda]\npackages = ['flash-attn']",
    );
    let found = ComfyEnv::read(&folder.path()).unwrap();
    assert_eq!(
        found
            .node_packs
            .iter()
            .map(|pack| &*pack.repo)
            .collect::<Vec<_>>(),
        ["c/d", "a/b"]
    );
    assert_eq!(
        (found.env_vars, found.cuda_packages),
        (vec![("N".into(), "1".into())], vec!["flash_attn".into()])
    );
    folder.write("comfy-env-root.toml", "[node_packs]\n'../out' = 'a/b'");
    assert!(ComfyEnv::read(&folder.path()).is_err());
}

#[test]
fn a_near_miss_gets_the_remedy_that_was_meant() {
    for (config, remedy) in [
        (
            "[test.lanes]\nlanes = ['linux-gpu']",
            "did you mean `linux-cuda`?",
        ),
        (
            "[test.workflows]\ncpu = ['all']",
            "write `\"all\"` with no brackets",
        ),
        (
            "[test.workflows]\ntimeout = '60'",
            "write a number of seconds",
        ),
    ] {
        let help = plans(config).unwrap_err().help.clone().unwrap();
        assert!(help.starts_with(remedy), "{help}");
    }
}

#[test]
fn files_beside_a_workflow_folder_has_no_effect() {
    let folder = folder("[test.workflows]\nfiles = ['blur']");
    let config = Config::load(&folder.path(), None).unwrap();
    assert_eq!(config.notices[0].message, "`files` has no effect");
}
