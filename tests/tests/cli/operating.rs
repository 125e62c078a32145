//! The operator's commands against a real coordinator. Their wording is tested beside the CLI.

use serde_json::Value;

use crate::{
    scene::{Ended, STAY, Scene},
    scheduling::daily,
};

async fn json(scene: &Scene, line: &str) -> Value {
    let ended = scene.soloist(&format!("--json {line}")).await;
    serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}"))
}

#[tokio::test]
async fn a_failed_job_is_found_explained_and_run_again() {
    let (scene, (daily, _)) = (Scene::new().await, daily());
    scene.soloist("check").await.assert(1, "no locks");
    scene.run(&format!("{daily} --holder db-1"), "exit 3").await;

    let check = scene.soloist("check jo").await;
    check.assert(1, "soloist history job");
    assert!(check.stdout.contains("on db-1: exit status 3"), "{check:?}");
    assert_eq!(json(&scene, "history job").await["runs"][0]["outcome"], "OUTCOME_FAILED");

    assert_eq!(scene.soloist("retry job").await.status, 0);
    assert_eq!(scene.run(&daily, "echo $SOLOIST_ATTEMPT").await, Ended::quietly(0, "2\n"));
    assert_eq!(scene.soloist("check").await, Ended::quietly(0, ""));
    scene.soloist("retry job").await.assert(1, "succeeded");
}

#[tokio::test]
async fn a_job_is_paused_resumed_and_deleted() {
    let scene = Scene::new().await;
    scene.soloist("pause job --reason upgrade").await.assert(0, "no job has used");
    scene.run("-v", "false").await.assert(0, "upgrade");
    assert_eq!(scene.soloist("resume job").await.status, 0);

    let holder = scene.hold("").await;
    scene.soloist("delete job").await.assert(1, "soloist revoke job");
    scene.finish();
    Ended::of(holder).await;
    assert_eq!(scene.soloist("delete job").await.status, 0);
    scene.soloist("show job").await.assert(1, "there is no lock");
}

#[tokio::test]
async fn one_of_several_holders_is_revoked_by_its_token() {
    let scene = Scene::new().await;
    let start = |file| {
        scene.start(
            "--max-holders 2 --ttl 8s",
            &format!("echo $SOLOIST_FENCING_TOKEN > {file}; {STAY}"),
        )
    };
    let (kept, revoked) = (start("kept"), start("revoked"));
    scene.lines("kept", 1).await;
    let choice = format!("--fencing-token {}", scene.lines("revoked", 1).await.trim());

    scene.soloist("revoke job").await.assert(125, &choice);
    assert_eq!(scene.soloist(&format!("revoke job {choice}")).await.status, 0);
    Ended::of(revoked).await.assert(123, "revoked");
    scene.finish();
    assert_eq!(Ended::of(kept).await.status, 0);
}

#[tokio::test]
async fn a_forced_revoke_waives_min_hold() {
    let scene = Scene::new().await;
    scene.run("--min-hold 1h", "true").await;
    scene.soloist("revoke job").await.assert(1, "--force");
    assert_eq!(scene.soloist("revoke job --force").await, Ended::quietly(0, "Reopened \"job\".\n"));
    assert_eq!(scene.run("", "echo ran").await, Ended::quietly(0, "ran\n"));
}

#[tokio::test]
async fn a_lock_in_another_namespace_is_listed_and_suggested() {
    let scene = Scene::new().await;
    scene.run("--namespace billing", "true").await;
    assert_eq!(json(&scene, "ls").await["locks"][0]["namespace"], "billing");
    assert_eq!(json(&scene, "ls --namespace default").await["locks"], Value::Array(vec![]));
    scene.soloist("show job").await.assert(1, "`job --namespace billing`");
}
