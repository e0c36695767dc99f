//! Initialises a core module at build time and saves the result, so that no run has to.

mod rewrite;
mod world;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use futures::FutureExt;
use wasmtime::{
    Config, Engine, Instance, Linker, Module, OptLevel, RegallocAlgorithm, Result, Store, Trap, Val, format_err,
};
use wasmtime_wizer::{InstanceState, SnapshotVal, ValType, Wizer};

use self::world::World;
use crate::LoadError;

/// How to find out whether a module's initialisation is fit to be saved.
pub struct Trial<'a> {
    /// Variables as `NAME=value`, say to have the module tell of its progress.
    pub environment: &'a [&'a str],
    /// Picks, by name, the functions that hand out entropy without asking WASI for it.
    pub draws: fn(&str) -> bool,
    /// How long the module may take to initialise.
    pub patience: Duration,
}

/// What came of initialising a module.
#[non_exhaustive]
pub struct Snapshot {
    /// The initialised module, unless its `wizer-initialize` failed.
    pub wasm: Result<Vec<u8>, LoadError>,
    /// What the trial wrote to stdout and stderr.
    pub output: String,
    /// How long `output` was each time that the trial read the wall clock or entropy. Whatever the
    /// module made of those is the same in every instance of the snapshot.
    pub readings: Vec<usize>,
}

/// Calls a reactor's `_initialize` as a trial. Then, in a new instance with no
/// environment, calls it and `wizer-initialize`, and saves the result. During that last call, every
/// request for entropy gets the same bytes. It blocks.
pub fn snapshot(wasm: &[u8], trial: &Trial) -> Result<Snapshot, LoadError> {
    take(wasm, trial).map_err(|error| LoadError(format!("{error:#}")))
}

fn take(wasm: &[u8], trial: &Trial) -> Result<Snapshot> {
    let (wizer, wasm) = (Wizer::new(), rewrite::with_one_data_segment(wasm)?);
    let (parsed, instrumented) = wizer.instrument(&wasm)?;
    // This code runs for milliseconds, so only the time to compile it counts.
    let engine = Engine::new(
        Config::new()
            .cranelift_opt_level(OptLevel::None)
            .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass)
            .generate_address_map(false)
            .epoch_interruption(true),
    )?;
    let module = Module::new(&engine, rewrite::with_draws_reported(&instrumented, trial.draws)?)?;
    let linker = world::linker(&module)?;

    let (patience, (_until_return, finished)) = (trial.patience, mpsc::channel::<()>());
    thread::spawn(move || {
        while finished.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
        }
    });

    let World { output, readings, .. } = Started::new(&linker, &module, trial.environment)?.store.into_data();
    let wasm = Started::new(&linker, &module, &[]).and_then(|mut started| {
        started.store.data_mut().repeats_entropy = true;
        started.call(wizer.get_init_func())?;
        wizer.snapshot(&parsed, &mut started).now_or_never().expect("reading an instance does not wait")
    });
    Ok(Snapshot { wasm: wasm.map_err(|error| LoadError(format!("{error:#}"))), output, readings })
}

struct Started {
    store: Store<World>,
    instance: Instance,
}

impl Started {
    fn new(linker: &Linker<World>, module: &Module, environment: &[&str]) -> Result<Self> {
        let mut store = Store::new(module.engine(), World::default());
        store.data_mut().environment = environment.iter().map(|&variable| variable.into()).collect();
        store.set_epoch_deadline(1);
        let instance = linker.instantiate(&mut store, module)?;
        let mut started = Self { store, instance };
        started.call("_initialize")?;
        Ok(started)
    }

    fn call(&mut self, name: &str) -> Result<()> {
        let function = self.instance.get_typed_func::<(), ()>(&mut self.store, name)?;
        function.call(&mut self.store, ()).map_err(|error| {
            let output = &self.store.data().output;
            match error.downcast_ref() {
                Some(Trap::Interrupt) => format_err!("it does not finish\n{output}"),
                // That is how a panic ends, and the output says more.
                Some(Trap::UnreachableCodeReached) => format_err!("it aborts\n{output}"),
                _ => format_err!("{}\n{output}", error.root_cause()),
            }
        })
    }
}

// Wizer asks only for the exports that it added itself.
impl InstanceState for Started {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        let global = self.instance.get_global(&mut self.store, name).expect("the global is exported");
        match global.get(&mut self.store) {
            Val::I32(value) => SnapshotVal::I32(value),
            Val::I64(value) => SnapshotVal::I64(value),
            Val::F32(bits) => SnapshotVal::F32(bits),
            Val::F64(bits) => SnapshotVal::F64(bits),
            Val::V128(value) => SnapshotVal::V128(value.as_u128()),
            _ => unreachable!("instrumenting refuses a mutable global that holds a reference"),
        }
    }

    async fn memory_contents(&mut self, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        let memory = self.instance.get_memory(&mut self.store, name).expect("the memory is exported");
        contents(memory.data(&self.store));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot_of(initialize: &str, prepare: &str, patience: Duration) -> Result<Snapshot, LoadError> {
        let module = format!(
            r#"(module
                (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
                (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
                (import "host" "log" (func $log))
                (memory (export "memory") 1)
                (data (i32.const 8) "ab") (data (i32.const 12) "ef")
                (func $draw (local i64))
                (func (export "_initialize") {initialize})
                (func (export "wizer-initialize") {prepare}))"#
        );
        let trial = Trial { environment: &[], draws: |name| name == "draw", patience };
        snapshot(&wat::parse_str(module).unwrap(), &trial)
    }

    #[test]
    fn the_snapshot_holds_the_data_and_what_both_calls_wrote() {
        let store = |address, letter| format!("(i32.store8 (i32.const {address}) (i32.const {letter}))");
        let wasm = snapshot_of(&store(10, b'c'), &store(11, b'd'), Duration::MAX).unwrap().wasm.unwrap();
        assert!(wasm.windows(6).any(|bytes| bytes == b"abcdef"));
    }

    #[test]
    fn the_wall_clock_and_entropy_are_readings_and_the_monotonic_clock_is_not() {
        for (initialize, readings) in [
            ("(drop (call $clock (i32.const 0) (i64.const 0) (i32.const 0)))", 1),
            ("(drop (call $clock (i32.const 1) (i64.const 0) (i32.const 0)))", 0),
            ("(drop (call $random (i32.const 0) (i32.const 4)))", 1),
            ("(call $draw)", 1),
        ] {
            assert_eq!(snapshot_of(initialize, "", Duration::MAX).unwrap().readings.len(), readings, "{initialize}");
        }
    }

    #[test]
    fn an_initialisation_that_goes_wrong_is_explained() {
        for (initialize, patience, cause) in [
            ("(loop (br 0))", Duration::from_millis(1), "does not finish"),
            ("(call $log)", Duration::MAX, "calls host#log"),
            ("(drop (call $random (i32.const -1) (i32.const 4)))", Duration::MAX, "outside its memory"),
        ] {
            let error = snapshot_of(initialize, "", patience).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert!(snapshot_of("", "unreachable", Duration::MAX).unwrap().wasm.is_err());
    }
}
