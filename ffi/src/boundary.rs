//! Pointers and panics: all that must be handled where C meets Rust.

use std::ffi::{CStr, CString, c_char};
use std::panic::catch_unwind;

use plugwire_model::api::{Verdict, failure};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::Diagnostic;

/// How a call ended. The numbers never change.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlugwireStatus {
    /// The reply has a `result`, and perhaps warnings.
    Ok = 0,
    /// The request is well formed, and the reply's `diagnostics` say what is wrong with its content.
    Refused = 1,
    NullPointer = 2,
    BadUtf8 = 3,
    /// The request is not JSON of the documented shape.
    BadJson = 4,
    /// The request has a version that this library does not speak.
    BadVersion = 5,
    /// A fault in the library. It can still be used.
    Panic = 6,
}

/// Writes a reply to `result` in every case but a null `result`.
pub unsafe fn answer(
    request: *const c_char,
    result: *mut *mut c_char,
    call: fn(&str) -> (Verdict, String),
) -> PlugwireStatus {
    if result.is_null() {
        return PlugwireStatus::NullPointer;
    }
    // SAFETY: the caller promises a NUL-terminated string.
    let request = (!request.is_null()).then(|| unsafe { CStr::from_ptr(request) });
    let refuse = |status, code, summary| (status, failure(Diagnostic::error(code, summary)));
    let (status, reply) = match request.map(CStr::to_str) {
        None => refuse(PlugwireStatus::NullPointer, Code::RequestInvalid, "the request is a null pointer"),
        Some(Err(_)) => refuse(PlugwireStatus::BadUtf8, Code::RequestInvalid, "the request is not UTF-8"),
        Some(Ok(json)) => match catch_unwind(|| call(json)) {
            Ok((Verdict::Answered, reply)) => (PlugwireStatus::Ok, reply),
            Ok((Verdict::Refused, reply)) => (PlugwireStatus::Refused, reply),
            Ok((Verdict::Malformed, reply)) => (PlugwireStatus::BadJson, reply),
            Ok((Verdict::WrongVersion, reply)) => (PlugwireStatus::BadVersion, reply),
            Err(_) => refuse(PlugwireStatus::Panic, Code::Internal, "Plugwire crashed"),
        },
    };
    // SAFETY: the caller promises that it may be written to. JSON escapes NUL, so the reply has none.
    unsafe { result.write(CString::new(reply).unwrap_or_default().into_raw()) };
    status
}

pub unsafe fn free(result: *mut c_char) {
    if !result.is_null() {
        // SAFETY: the caller promises that `answer` made it.
        drop(unsafe { CString::from_raw(result) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        let mut result = std::ptr::null_mut();
        unsafe {
            assert_eq!(answer(c"{}".as_ptr(), &mut result, |_| panic!("a broken invariant")), PlugwireStatus::Panic);
            assert!(CStr::from_ptr(result).to_str().unwrap().contains(r#""code":"internal""#));
            free(result);
        }
    }
}
