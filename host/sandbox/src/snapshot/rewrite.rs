//! Changes to a module's bytes.

use std::collections::HashSet;

use wasm_encoder::{CodeSection, ConstExpr, DataSection, InstructionSink, RawSection};
use wasmparser::{DataKind, KnownCustom, Name, Operator, Parser, Payload, TypeRef};
use wasmtime::{Result, bail};

use super::world::WASI;

/// Copies a module, but for the sections that `replace` writes itself, which it says with `true`.
fn rewrite(
    wasm: &[u8],
    mut replace: impl FnMut(&Payload, &mut wasm_encoder::Module) -> Result<bool>,
) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        if !replace(&payload, &mut module)?
            && let Some((id, range)) = payload.as_section()
        {
            module.section(&RawSection { id, data: &wasm[range] });
        }
    }
    Ok(module.finish())
}

/// Go's linker makes as many data segments as a module may have, and a snapshot adds its own to them.
pub fn with_one_data_segment(wasm: &[u8]) -> Result<Vec<u8>> {
    rewrite(wasm, |payload, module| {
        let Payload::DataSection(segments) = payload else { return Ok(false) };
        let mut image = Vec::new();
        for segment in segments.clone() {
            let segment = segment?;
            let DataKind::Active { memory_index: 0, offset_expr } = segment.kind else {
                bail!("a data segment is passive, or for a second memory");
            };
            let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else {
                bail!("a data segment has no fixed address");
            };
            let start = value.cast_unsigned() as usize;
            let end = start + segment.data.len();
            image.resize(image.len().max(end), 0);
            image[start..end].copy_from_slice(segment.data);
        }
        module.section(DataSection::new().active(0, &ConstExpr::i32_const(0), image));
        Ok(true)
    })
}

/// Has each function that `draws` picks by name begin by asking WASI for no bytes of entropy.
pub fn with_draws_reported(wasm: &[u8], draws: fn(&str) -> bool) -> Result<Vec<u8>> {
    let (mut imported, mut picked) = (Vec::new(), HashSet::new());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                let functions = imports.into_imports().flatten().filter(|import| matches!(import.ty, TypeRef::Func(_)));
                imported.extend(functions.map(|import| (import.module, import.name)));
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Name(names) = section.as_known() else { continue };
                for name in names {
                    if let Name::Function(functions) = name? {
                        let functions = functions.into_iter().flatten();
                        picked.extend(functions.filter(|named| draws(named.name)).map(|named| named.index as usize));
                    }
                }
            }
            _ => {}
        }
    }
    let Some(random_get) = imported.iter().position(|import| *import == (WASI, "random_get")) else {
        return Ok(wasm.into());
    };
    let (mut code, mut functions) = (CodeSection::new(), 0);
    rewrite(wasm, |payload, module| {
        match payload {
            Payload::CodeSectionStart { count, .. } => functions = *count,
            Payload::CodeSectionEntry(function) => {
                let mut body = function.as_bytes().to_vec();
                if picked.contains(&(imported.len() + code.len() as usize)) {
                    let locals = function.get_operators_reader()?.original_position() - function.range().start;
                    let rest = body.split_off(locals);
                    InstructionSink::new(&mut body).i32_const(0).i32_const(0).call(random_get as u32).drop();
                    body.extend(rest);
                }
                if code.raw(&body).len() == functions {
                    module.section(&code);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}
