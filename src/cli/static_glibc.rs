//! What a binary with glibc linked in must do first.
//!
//! To look up a host or a user, glibc loads the modules that `/etc/nsswitch.conf` names. Those are
//! built for the machine's own glibc, and crash another. This keeps it to the ones that it has
//! inside.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

pub fn load_no_modules() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings, and no other thread is running yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
