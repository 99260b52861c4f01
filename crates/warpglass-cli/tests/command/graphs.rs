//! Graphs: that the checks see just the order of their edges, and the runtime's calls for them.

use crate::support::{Outcome, fixture, run};

fn cases(version: &str, names: &[&str]) -> Outcome {
    let path = fixture("programs/graphs.py");
    run(["python3", path.to_str().unwrap(), version].iter().chain(names))
}

#[test]
fn two_nodes_race_exactly_when_no_path_joins_them() {
    let (joined, apart) = (cases("correct", &["random"]), cases("faulty", &["random"]));
    let count = |outcome: &Outcome| outcome.stdout.trim().parse::<u64>().unwrap();
    assert!(count(&joined).min(count(&apart)) > 40);
    joined.assert_clean(&joined.stdout);
    assert!(apart.each("kind").iter().all(|kind| *kind == "stream-race"), "{}", apart.stderr);
    let found = apart.findings.iter().map(|finding| finding["count"].as_u64().unwrap());
    assert_eq!(found.sum::<u64>(), count(&apart));
}

#[test]
fn each_faulty_graph_has_its_finding_and_its_twin_is_silent() {
    let listed = cases("faulty", &[]).stdout;
    let names: Vec<_> = listed.split_whitespace().collect();
    assert_eq!(names.len(), 7);
    cases("correct", &names).assert_clean(&listed);
    for name in names {
        let outcome = cases("faulty", &[name]);
        let wanted = if name == "use_after_free_node" { "use-after-free" } else { "stream-race" };
        let mut kinds = outcome.each("kind");
        kinds.dedup();
        assert_eq!((outcome.status, kinds), (86, vec![wanted]), "{name}: {}", outcome.stderr);
    }
}

#[test]
fn a_cuda_program_gets_right_answers_from_graphs_and_is_told_of_a_missing_edge() {
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (fixture("programs/graphs.cu"), folder.path().join("graphs"));
    let [source, binary] = [&source, &binary].map(|path| path.to_str().unwrap());
    run(["nvcc", "-arch=compute_90", "-code=compute_90", source, "-o", binary]).assert_clean("");
    run([binary]).assert_clean("right\n");
    let faulty = run([binary, "without an edge"]);
    assert_eq!((faulty.status, &*faulty.stdout), (86, "right\n"));
    insta::assert_snapshot!(faulty.shown(folder.path()));
}
