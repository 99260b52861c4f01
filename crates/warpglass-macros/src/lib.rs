//! Warpglass's procedural macros. Use them through the `warpglass` crate.

#![forbid(unsafe_code)]

mod device_type;

use proc_macro::TokenStream;

/// Lets a plain struct be a kernel argument, a buffer's element or a global.
///
/// The struct must be `#[repr(C)]` and `Copy`, with named fields that are all `DeviceType`s. Each
/// field is compared with the C++ field of the same name; `#[warpglass(name = "cppName")]` gives
/// another. A `#[repr(transparent)]` wrapper stands for the type that it wraps.
#[proc_macro_derive(DeviceType, attributes(warpglass))]
pub fn derive_device_type(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    device_type::expand(input).unwrap_or_else(syn::Error::into_compile_error).into()
}
