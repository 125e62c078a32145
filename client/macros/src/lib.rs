//! The `#[soloist::job]` attribute. Use it through the `soloist` crate, which documents it.

mod expand;
mod options;

use proc_macro::TokenStream;

use crate::options::Options;

#[allow(missing_docs, reason = "documented where `soloist` exports it, so that examples compile")]
#[proc_macro_attribute]
pub fn job(options: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || expand::job(&Options::parse(options.into())?, syn::parse(item.clone())?);
    match expand() {
        Ok(expanded) => expanded.into(),
        // The function stays, so that an editor can still work with it.
        Err(error) => [error.into_compile_error().into(), item].into_iter().collect(),
    }
}
