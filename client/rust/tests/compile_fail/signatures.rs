struct Service;

impl Service {
    #[soloist::job(schedule = "@daily")]
    async fn borrowed(&self) {}
//                    ^ a scheduled job outlives this borrow; take `self: Arc<Self>` instead
}

#[soloist::job]
fn two_leases(_a: soloist::Lease, _b: soloist::Lease) {}
//                                ^ a job has only one lease

#[soloist::job]
pub struct NotAFunction;
//  ^ expected `fn`

fn main() {}
