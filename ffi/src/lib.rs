//! `libplugwire`: Plugwire's pure core for C. This is the only crate with unsafe code, and [`boundary`] has all of it.
#![allow(unsafe_code)]

mod boundary;

use std::ffi::{CStr, c_char};

use plugwire_model::api;

pub use boundary::PlugwireStatus;

/// The library's version, such as "0.1.0". The string is static: do not free it.
#[unsafe(no_mangle)]
pub extern "C" fn plugwire_version() -> *const c_char {
    const VERSION: &CStr = match CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(version) => version,
        Err(_) => unreachable!(),
    };
    VERSION.as_ptr()
}

/// Says what one token names.
///
/// # Safety
/// `request` is null or a NUL-terminated string. `result` is null or may be written to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_parse_token(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::ParseToken>) }
}

/// Gives the tokens that turn one set of rows into another.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_diff(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::Diff>) }
}

/// Merges tokens into stored rows, and reports what happens to each row.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_merge(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::Merge>) }
}

/// Refuses rows that leave a required plug unwired.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_check_required(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::CheckRequired>) }
}

/// Checks an app's Compose, plug and socket files, given as text.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_validate_folder(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::ValidateFolder>) }
}

/// Lists the requirements and providers in an inventory, with what a sketch of further needs would add.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_footprint(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::AskFootprint>) }
}

/// Gives one action, with its reason, for each provider in an inventory.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_plan(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::AskPlan>) }
}

/// Says what a proposed change does to consumers, data and certificates, and gives its plan id.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_impact(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::AskImpact>) }
}

/// Like `plugwire_impact`, and refuses the change unless the consent in the request is enough.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_check_consent(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::CheckConsent>) }
}

/// Says what a change came to, from an inventory that was observed afterwards.
///
/// # Safety
/// As for `plugwire_parse_token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_receipt(request: *const c_char, result: *mut *mut c_char) -> PlugwireStatus {
    unsafe { boundary::answer(request, result, api::call::<api::AskReceipt>) }
}

/// Frees a result. Null is ignored.
///
/// # Safety
/// `result` is null, or came from this library, is unchanged and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugwire_free(result: *mut c_char) {
    unsafe { boundary::free(result) }
}
