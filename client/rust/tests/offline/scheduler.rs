use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use soloist::{Client, Ending, Scheduler, testing::FakeCoordinator};
use tokio::sync::Semaphore;

use crate::{endings, eventually};

fn hourly(client: &Client, name: &str) -> soloist::Job {
    client.job(name).schedule("@hourly")
}

#[tokio::test]
async fn mistakes_are_reported_before_anything_runs() {
    let fake = FakeCoordinator::new();
    fake.grant("a");
    let client = fake.client();
    let with_a = || client.scheduler().job(hourly(&client, "a"), async |_, ()| ());
    let cases: [(Scheduler, _); 5] = [
        (client.scheduler(), "no jobs"),
        (with_a().max_running(0), "max_running"),
        (with_a().job(hourly(&client, "a"), async |_, ()| ()), r#"job "a": it is in"#),
        (with_a().job(client.job("b"), async |_, ()| ()), "needs a schedule"),
        (with_a().job(hourly(&client, "b").attempts(0), async |_, ()| ()), r#"job "b": attempts"#),
    ];
    for (scheduler, cause) in cases {
        let error = scheduler.run(pending::<()>()).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(endings(&fake, "a"), []);
}

#[tokio::test]
async fn ten_thousand_jobs_run_and_never_more_than_the_cap_at_once() {
    const JOBS: usize = 10_000;
    #[derive(Default)]
    struct Counts {
        running: AtomicUsize,
        most: AtomicUsize,
        ran: AtomicUsize,
    }
    let (fake, counts) = (FakeCoordinator::new(), Arc::new(Counts::default()));
    let client = fake.client();
    let mut scheduler = client.scheduler_with(counts.clone());
    for name in (0..JOBS).map(|job| job.to_string()) {
        fake.grant(&name);
        scheduler = scheduler.job(hourly(&client, &name), async |_, counts| {
            counts.most.fetch_max(counts.running.fetch_add(1, SeqCst) + 1, SeqCst);
            eventually(|| counts.most.load(SeqCst) >= 500).await;
            counts.running.fetch_sub(1, SeqCst);
            counts.ran.fetch_add(1, SeqCst);
        });
    }
    scheduler.run(eventually(|| counts.ran.load(SeqCst) == JOBS)).await.unwrap();
    assert_eq!(counts.most.load(SeqCst), 500);
}

#[tokio::test]
async fn a_dropped_scheduler_frees_async_jobs_and_leaves_a_running_thread_its_lease() {
    let (fake, gate) = (FakeCoordinator::new(), Arc::new(Semaphore::new(0)));
    fake.grant("async").grant("blocking");
    let (client, started) = (fake.client(), Arc::new(AtomicUsize::new(0)));
    let scheduler = client
        .scheduler_with((gate.clone(), started.clone()))
        .job(hourly(&client, "async"), async |_, (_, started)| {
            started.fetch_add(1, SeqCst);
            pending::<()>().await;
        })
        .blocking_job(hourly(&client, "blocking"), |_, (gate, started)| {
            started.fetch_add(1, SeqCst);
            while !gate.is_closed() {
                std::thread::sleep(Duration::from_millis(5));
            }
        });
    let running = tokio::spawn(scheduler.run(pending::<()>()));
    eventually(|| started.load(SeqCst) == 2).await;
    running.abort();
    eventually(|| endings(&fake, "async") == [Ending::Cancelled]).await;
    let was_held = fake.is_held("blocking");
    gate.close();
    assert!(was_held);
    eventually(|| endings(&fake, "blocking") == [Ending::Succeeded]).await;
}
