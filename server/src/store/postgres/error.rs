//! The driver's errors, in one line each.

use std::{error::Error as _, fmt};

use tokio_postgres::error::SqlState;

use crate::store::StoreError;

#[derive(Debug)]
pub(super) struct Error(tokio_postgres::Error);

impl Error {
    /// Whether the statement was rolled back for waiting too long on a row, or, where the database's
    /// default isolation is stricter than read committed, for meeting another's write.
    pub(super) fn lost_a_race(&self) -> bool {
        const CODES: [SqlState; 4] = [
            SqlState::LOCK_NOT_AVAILABLE,
            SqlState::TRANSACTION_ROLLBACK,
            SqlState::T_R_SERIALIZATION_FAILURE,
            SqlState::T_R_DEADLOCK_DETECTED,
        ];
        self.0.code().is_some_and(|code| CODES.contains(code))
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self(error)
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.as_db_error(), self.0.source()) {
            // Without the server's detail, which can quote a record and so a lease's id.
            (Some(refusal), _) => f.write_str(refusal.message()),
            (None, Some(cause)) => write!(f, "{}: {cause}", self.0),
            (None, None) => self.0.fmt(f),
        }
    }
}
