//! Builds the instances that a crate launches and no list names, and embeds them.

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use hipr_compiler::{Found, Mode};
use proc_macro2::{Literal, Span, TokenStream};
use quote::quote;

use super::embed::{self, Embedded};

/// An error of the build that lies in a marked item or a closure, which reports it when its own macro is expanded.
static PENDING: OnceLock<hipr_compiler::Error> = OnceLock::new();

/// Returns the items that define this crate's `Instances`, the first time that it is called in a real build. Errors that
/// have no place of their own are shown at `span`.
pub fn build(span: Span) -> TokenStream {
    static IS_BUILT: AtomicBool = AtomicBool::new(false);
    if Mode::current() != Mode::Build || IS_BUILT.swap(true, Ordering::Relaxed) {
        return TokenStream::new();
    }
    match hipr_compiler::build_found(env!("HIPR_HELPER").as_ref()) {
        Ok(found) => items(&found).unwrap_or_else(syn::Error::into_compile_error),
        Err(error) if error.piece.is_some() => {
            PENDING.get_or_init(|| error);
            TokenStream::new()
        }
        Err(error) => embed::report(&error, span, false),
    }
}

/// Returns the error of [`build`], if it lies in the piece `id`.
pub fn error_in(id: &str) -> Option<&'static hipr_compiler::Error> {
    PENDING.get().filter(|error| error.piece.as_deref() == Some(id))
}

fn items(Found { build, symbols, slice }: &Found) -> syn::Result<TokenStream> {
    let Embedded { module, registration, watches } = Embedded::of(build)?;
    // A crate that built nothing must not keep `Device::best` from the GPUs.
    let registration = (!symbols.is_empty() || !build.is_for_gpus).then_some(registration);
    let symbols = symbols.iter().map(|(name, symbol)| {
        let symbol = Literal::c_string(&CString::new(&**symbol).expect("a symbol holds no NUL"));
        quote!((#name, #symbol))
    });
    // The bytes of a constant end up in the library's metadata, where the builds of other crates look for them.
    let slice = slice.as_deref().map(embed::path_text).transpose()?.into_iter();
    Ok(quote! {
        const _: () = {
            mod __hipr_instances {
                static INSTANCES: ::hipr::__private::Instances =
                    unsafe { ::hipr::__private::Instances::new(#module, &[#(#symbols),*]) };

                extern "C" fn instances() -> &'static ::hipr::__private::Instances {
                    &INSTANCES
                }

                ::hipr::__define_instances!(instances);
                #(const _: &[::core::primitive::u8] = ::core::include_bytes!(#slice);)*
                #registration
                #watches
            }
        };
    })
}
