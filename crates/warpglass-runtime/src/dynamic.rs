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

/// Calls a function of a table, after naming it to the parent if this is a child on trial.
macro_rules! traced {
    ($library:expr, $api:ident.$function:ident($($argument:expr),*)) => {{
        $crate::vendor::child::calling($library, stringify!($function));
        ($api.$function)($($argument),*)
    }};
}
