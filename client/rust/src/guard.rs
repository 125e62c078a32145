//! A lease that lasts as long as a value.

use std::{fmt, ops::Deref};

use crate::{Ending, Error, Lease, block_on, holding::Holding};

/// A held [`Lease`], renewed in the background until the guard is released or dropped.
///
/// A guard cannot stop the code that holds it: long work must watch [`Lease::cancelled`].
///
/// Dropping it releases the lease in the background, and a process that exits meanwhile waits up to
/// two seconds for that. A job's guard that is dropped records the run as cancelled.
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct Guard(pub(crate) Holding);

impl Guard {
    /// Releases the lease. [`Error::Cancelled`] means that it had not lasted until now.
    ///
    /// Dropping the future leaves the release to finish in the background.
    pub fn release(self) -> impl Future<Output = Result<(), Error>> + Send {
        self.0.finish()
    }

    /// [`release`](Self::release), on the calling thread.
    pub fn release_blocking(self) -> Result<(), Error> {
        block_on(self.release())
    }

    /// [`release`](Self::release), with the run recorded as `ending`.
    pub fn finish<M: Into<String>>(
        self,
        ending: Ending,
        message: M,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<M> {
        self.end_as(ending, message);
        self.release()
    }
}

impl Deref for Guard {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        &self.0.lease
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.0.lease).finish()
    }
}
