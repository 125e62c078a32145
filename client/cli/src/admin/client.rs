//! `AdminService` in the user's namespace, with errors that say what to do next.

use soloist_proto::v1::*;
use soloist_transport::{Code, Error, Transport};

use super::missing::no_such_lock;
use crate::{
    args::Global,
    connection::{self, DENIED_HINT, UNAUTHENTICATED_HINT, UNREACHABLE_HINT},
    exit::Failure,
    output::{shell_word, table::Row},
};

/// The largest that a coordinator allows.
pub(super) const PAGE_SIZE: i32 = 1000;
const DEFAULT_NAMESPACE: &str = "default";

pub(super) struct Admin {
    transport: Transport,
    /// As the user gave it.
    pub(super) namespace: Option<String>,
    pub(super) json: bool,
}

macro_rules! calls {
    ($($method:ident($request:ty) -> $response:ty;)*) => {$(
        pub(super) async fn $method(&self, request: $request) -> Result<$response, Failure> {
            let call = self.transport.admin(request, async |mut client, request| {
                client.$method(request).await
            });
            call.await.map_err(explain)
        }
    )*};
}

impl Admin {
    pub(super) fn connect(global: &Global) -> Result<Self, Failure> {
        Ok(Self {
            transport: Transport::new(&connection::settings(global)).map_err(Failure::undecided)?,
            namespace: connection::given(&global.namespace).map(String::from),
            json: global.json,
        })
    }

    calls! {
        list_locks(ListLocksRequest) -> ListLocksResponse;
        list_runs(ListRunsRequest) -> ListRunsResponse;
        revoke_lease(RevokeLeaseRequest) -> RevokeLeaseResponse;
        retry_tick(RetryTickRequest) -> RetryTickResponse;
        pause_lock(PauseLockRequest) -> PauseLockResponse;
        resume_lock(ResumeLockRequest) -> ResumeLockResponse;
        delete_lock(DeleteLockRequest) -> DeleteLockResponse;
    }

    pub(super) async fn find_lock(&self, name: &str) -> Result<Option<GetLockResponse>, Failure> {
        let request = GetLockRequest { namespace: self.lock_namespace().into(), name: name.into() };
        let call = self
            .transport
            .admin(request, async |mut client, request| client.get_lock(request).await);
        match call.await {
            Err(Error::Rejected { code: Code::NotFound, .. }) => Ok(None),
            result => result.map(Some).map_err(explain),
        }
    }

    pub(super) async fn get_lock(&self, name: &str) -> Result<GetLockResponse, Failure> {
        match self.find_lock(name).await? {
            Some(response) => Ok(response),
            None => Err(no_such_lock(self, name).await),
        }
    }

    /// Covers every namespace unless one was given.
    pub(super) fn locks(&self, prefix: Option<&str>, held_only: bool) -> Listing<'_> {
        let request = ListLocksRequest {
            namespace: self.namespace.clone().unwrap_or_default(),
            name_prefix: prefix.unwrap_or_default().into(),
            held_only,
            page_size: PAGE_SIZE,
            page_token: String::new(),
        };
        Listing { admin: self, next: Some(request) }
    }

    /// Where a lock that is named on the command line is looked for.
    pub(super) fn lock_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    /// Drops a row's first cell, its namespace, if that is the same on every row.
    pub(super) fn without_known_namespace(&self, row: Row) -> Row {
        row.into_iter().skip(self.namespace.is_some().into()).collect()
    }

    /// A command about `lock`, ready to paste.
    pub(super) fn command_line(&self, verb: &str, lock: &Lock) -> String {
        format!("soloist {verb} {}", self.arguments_for(lock))
    }

    pub(super) fn arguments_for(&self, lock: &Lock) -> String {
        let name = shell_word(&lock.name);
        if self.namespace.is_none() && lock.namespace == DEFAULT_NAMESPACE {
            name.into()
        } else {
            format!("{name} --namespace {}", shell_word(&lock.namespace))
        }
    }
}

pub(super) struct Listing<'a> {
    admin: &'a Admin,
    next: Option<ListLocksRequest>,
}

impl Listing<'_> {
    /// A page can be empty and still not be the last.
    pub(super) async fn next_page(&mut self) -> Result<Option<ListLocksResponse>, Failure> {
        let Some(request) = self.next.take() else { return Ok(None) };
        let page = self.admin.list_locks(request.clone()).await?;
        if !page.next_page_token.is_empty() {
            self.next =
                Some(ListLocksRequest { page_token: page.next_page_token.clone(), ..request });
        }
        Ok(Some(page))
    }
}

fn explain(error: Error) -> Failure {
    match &error {
        Error::Rejected { code, message, .. } => match code {
            Code::NotFound | Code::FailedPrecondition => Failure::no(message),
            Code::InvalidArgument => Failure::undecided(message),
            Code::Unauthenticated => Failure::undecided(&error).hint(UNAUTHENTICATED_HINT),
            Code::PermissionDenied => Failure::undecided(&error).hint(DENIED_HINT),
            _ => Failure::undecided(&error),
        },
        _ => Failure::undecided(&error).hint(UNREACHABLE_HINT),
    }
}
