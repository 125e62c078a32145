//! What to suggest when a name matches no lock.

use std::time::Duration;

use soloist_proto::v1::ListLocksRequest;

use super::Admin;
use crate::exit::Failure;

/// A hint is not worth a long search of a large store.
const SEARCH_LIMIT: Duration = Duration::from_secs(3);
const MOST_SUGGESTIONS: usize = 3;

pub(super) async fn no_such_lock(admin: &Admin, name: &str) -> Failure {
    let cause = format!("there is no lock {name:?} in namespace {:?}", admin.lock_namespace());
    let hint = likely_meant(admin, name).await;
    Failure::no(cause).hint(hint.as_deref().unwrap_or("`soloist ls` lists the locks"))
}

/// The same name in another namespace, or else names that start with it.
pub(super) async fn likely_meant(admin: &Admin, name: &str) -> Option<String> {
    let request = ListLocksRequest { name_prefix: name.trim().into(), ..Default::default() };
    let mut locks =
        tokio::time::timeout(SEARCH_LIMIT, admin.list_locks(request)).await.ok()?.ok()?.locks;
    locks.retain(|lock| lock.name != name || lock.namespace != admin.lock_namespace());
    if locks.iter().any(|lock| lock.name == name) {
        locks.retain(|lock| lock.name == name);
    }
    let suggestions: Vec<_> = (locks.iter().take(MOST_SUGGESTIONS))
        .map(|lock| format!("`{}`", admin.arguments_for(lock)))
        .collect();
    (!suggestions.is_empty()).then(|| format!("did you mean {}?", suggestions.join(" or ")))
}
