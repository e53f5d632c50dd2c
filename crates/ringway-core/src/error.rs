//! The one error type: a kind for programs, a cause and a fix for people.

use alloc::{boxed::Box, format, string::String};
use core::fmt;

/// The result of anything in Ringway that can fail.
pub type Result<T> = core::result::Result<T, Error>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, a setting or an argument is wrong.
    InvalidArgument,
    /// The device, the file format or the feature is not supported.
    Unsupported,
    /// The machine lacks a device, a permission, memory or a setting.
    Host,
    /// A file or a socket could not be opened, read or written.
    Io,
    /// The program that was reading a capture from a pipe has gone.
    PipeClosed,
    /// A capture file is damaged or cut off.
    BadCapture,
    /// A wait reached its deadline.
    Timeout,
    /// The device did something that it must not do.
    DeviceFault,
    /// The device no longer answers.
    DeviceGone,
    /// The modelled card saw the driver break a hardware rule.
    RuleBroken,
    /// A worker's function panicked.
    Panicked,
}

/// A failure, which prints as its cause and then its fix.
#[derive(Clone)]
pub struct Error(Box<Details>); // Boxed so that a fast path's result fits in registers.

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    cause: String,
    fix: String,
}

/// Makes an error. Both texts start in lower case and end without a full stop.
///
/// A free function, because every method of [`Error`] is a promise to users.
#[cold]
pub fn error(kind: ErrorKind, cause: impl Into<String>, fix: impl Into<String>) -> Error {
    let (cause, fix) = (cause.into(), fix.into());
    Error(Box::new(Details { kind, cause, fix }))
}

/// Puts `subject`, such as a port's name, before an error's cause.
#[cold]
pub fn in_context(subject: &str, mut error: Error) -> Error {
    error.0.cause = format!("{subject}: {}", error.0.cause);
    error
}

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, with the offending value. The wording may change.
    pub fn reason(&self) -> &str {
        &self.0.cause
    }

    /// What to do about it. The wording may change.
    pub fn fix(&self) -> &str {
        &self.0.fix
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  fix: {}", self.0.cause, self.0.fix)
    }
}

// An error returned from `main` is printed with `Debug`, and should still be readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}
