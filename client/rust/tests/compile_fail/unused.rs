#![deny(unused_must_use)]

#[soloist::job]
fn once() {}

#[soloist::job(schedule = "@daily")]
fn recurring() {}

fn main() {
    once();
//  ^ unused `Run` that must be used
    recurring();
//  ^ unused `Task` that must be used
}
