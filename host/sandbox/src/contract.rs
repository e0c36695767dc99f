//! Tells a module from other files, before any time is spent on compiling it.

use wasmparser::{Chunk, Encoding, Parser, Payload};

use crate::LoadError;

/// The version of `trimtab:controller` that this host implements.
pub const CONTRACT_VERSION: &str = "1.0.0";
const PACKAGE: &str = "trimtab:controller/";

pub fn check_module(wasm: &[u8]) -> Result<(), LoadError> {
    let refuse = |why: &str| Err(LoadError(why.into()));
    if wasm.is_empty() {
        return refuse("the file is empty. Build the module again with `trimtab build`");
    }
    if !wasm.starts_with(&b"\0asm"[..wasm.len().min(4)]) {
        return refuse("the file is not WebAssembly. Pass the .wasm file that `trimtab build` prints");
    }
    let (imports, exports) = interfaces(wasm)?;
    let versions =
        imports.iter().chain(&exports).filter_map(|name| Some(name.strip_prefix(PACKAGE)?.split_once('@')?.1));
    if let Some(newer) = versions.into_iter().find(|version| release(version) > release(CONTRACT_VERSION)) {
        return refuse(&format!(
            "the module needs a newer contract, trimtab:controller@{}, and this host has {CONTRACT_VERSION}. Upgrade trimtab",
            brief(newer)
        ));
    }
    for interface in ["descriptor", "reconciler"] {
        if !exports.iter().any(|name| name.starts_with(&format!("{PACKAGE}{interface}@1."))) {
            let others = exports.iter().take(4).map(|name| brief(name)).collect::<Vec<_>>().join(", ");
            return refuse(&format!(
                "the component is of another world: it does not export {PACKAGE}{interface}@{CONTRACT_VERSION} (it exports \
                 {}). Build it with a trimtab SDK",
                if others.is_empty() { "nothing" } else { &others }
            ));
        }
    }
    Ok(())
}

fn brief(name: &str) -> String {
    name.escape_debug().take(80).collect()
}

/// Major and minor: a patch release adds nothing.
fn release(version: &str) -> Vec<u64> {
    version.split('.').take(2).map(|part| part.parse().unwrap_or(u64::MAX)).collect()
}

/// The names of the outermost component's imports and exports.
fn interfaces(mut wasm: &[u8]) -> Result<(Vec<&str>, Vec<&str>), LoadError> {
    let cut_short = || LoadError("the file is cut short. Copy or build it again".into());
    let damaged = |error: wasmparser::BinaryReaderError| {
        if error.message().contains("end-of-file") {
            return cut_short();
        }
        LoadError(format!("the file is cut short or damaged ({error}). Copy or build it again"))
    };
    let (mut parser, mut imports, mut exports) = (Parser::new(0), Vec::new(), Vec::new());
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(wasm, true).map_err(damaged)? else {
            return Err(cut_short());
        };
        let mut skipped = 0;
        match payload {
            Payload::Version { encoding: Encoding::Module, .. } => {
                return Err(LoadError(
                    "the file is a core WebAssembly module, not a component. Build it with `trimtab build` (in Rust, \
                     for the target wasm32-wasip2)"
                        .into(),
                ));
            }
            Payload::ComponentImportSection(section) => {
                for import in section {
                    imports.push(import.map_err(damaged)?.name.name);
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    exports.push(export.map_err(damaged)?.name.name);
                }
            }
            Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                skipped = unchecked_range.len();
            }
            Payload::End(_) => return Ok((imports, exports)),
            _ => {}
        }
        wasm = wasm.get(consumed + skipped..).ok_or_else(cut_short)?;
    }
}
