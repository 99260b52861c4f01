//! Tables of functions from a library that is loaded at run time.

/// Declares a struct of C function pointers, and a `load` that finds each under its field's name.
macro_rules! function_table {
    ($vis:vis struct $table:ident { $($name:ident($($argument:ty),* $(,)?) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        $vis struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl $table {
            /// # Safety
            /// The library's functions must have the declared signatures.
            $vis unsafe fn load(library: &'static libloading::Library) -> Result<Self, String> {
                Ok(Self {$(
                    // SAFETY: the caller vouches for the signature, and the library is never
                    // unloaded, so the pointer stays valid.
                    $name: *unsafe { library.get(stringify!($name).as_bytes()) }
                        .map_err(|_| concat!("it lacks `", stringify!($name), "`"))?,
                )*})
            }
        }
    };
}
