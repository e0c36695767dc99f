//! The WASI 0.1 that a module sees while it is initialised. It holds nothing of this machine and always
//! answers alike, so equal modules give equal snapshots.

use wasmtime::{Caller, Linker, Module, Result, Val, bail, format_err};

pub const WASI: &str = "wasi_snapshot_preview1";
const BAD_DESCRIPTOR: i32 = 8;
const WALL_CLOCK: u32 = 0;
/// 2000-01-01, in nanoseconds.
const WALL_TIME: u64 = 946_684_800_000_000_000;
const MAX_OUTPUT: usize = 1 << 20;

#[derive(Default)]
pub struct World {
    pub environment: Vec<String>,
    pub output: String,
    pub readings: Vec<usize>,
    /// In nanoseconds. It hardly moves, so that every run's monotonic clock starts ahead of it.
    elapsed: u64,
    draws: u64,
    pub repeats_entropy: bool,
}

impl World {
    fn note_reading(&mut self) {
        if self.readings.last() != Some(&self.output.len()) {
            self.readings.push(self.output.len());
        }
    }
}

struct Memory<'a>(&'a mut [u8]);

impl Memory<'_> {
    fn at(&mut self, address: u32, length: usize) -> Result<&mut [u8]> {
        let bytes = self.0.get_mut(address as usize..).and_then(|rest| rest.get_mut(..length));
        bytes.ok_or_else(|| format_err!("it passed WASI an address outside its memory"))
    }

    fn read<const N: usize>(&mut self, address: u32) -> Result<[u8; N]> {
        Ok((&*self.at(address, N)?).try_into()?)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.at(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn write_size(&mut self, address: u32, size: usize) -> Result<()> {
        self.write(address, &u32::try_from(size)?.to_le_bytes())
    }
}

type Guest<'a> = Caller<'a, World>;

/// Does a WASI call's work, and returns its errno.
fn answer(mut guest: Guest, work: impl FnOnce(&mut World, &mut Memory) -> Result<()>) -> Result<i32> {
    let Some(memory) = guest.get_export("memory").and_then(|export| export.into_memory()) else {
        bail!("it exports no memory");
    };
    let (bytes, world) = memory.data_and_store_mut(&mut guest);
    work(world, &mut Memory(bytes)).map(|()| 0)
}

pub fn linker(module: &Module) -> Result<Linker<World>> {
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    for import in module.imports() {
        let Some(signature) = import.ty().func().cloned() else { continue };
        let (is_wasi, name) = (import.module() == WASI, format!("{}#{}", import.module(), import.name()));
        linker.func_new(import.module(), import.name(), signature, move |_, _, results| match results {
            // The rest of WASI works on files and sockets, and there are none.
            [errno] if is_wasi => {
                *errno = Val::I32(BAD_DESCRIPTOR);
                Ok(())
            }
            _ => bail!("it calls {name}, which only a run can do"),
        })?;
    }
    add_strings(&mut linker, "args", |_| vec!["module".into()])?;
    add_strings(&mut linker, "environ", |world| world.environment.clone())?;
    linker.func_wrap(WASI, "proc_exit", |code: i32| -> Result<()> { bail!("it exits with code {code}") })?;
    linker.func_wrap(WASI, "sched_yield", || 0)?;
    linker.func_wrap(WASI, "fd_write", write)?;
    linker.func_wrap(WASI, "poll_oneoff", sleep)?;
    linker.func_wrap(WASI, "clock_time_get", |guest: Guest, clock: u32, _: u64, result: u32| {
        answer(guest, |world, memory| {
            world.elapsed = world.elapsed.saturating_add(1);
            if clock != WALL_CLOCK {
                return memory.write(result, &world.elapsed.to_le_bytes());
            }
            world.note_reading();
            memory.write(result, &WALL_TIME.saturating_add(world.elapsed).to_le_bytes())
        })
    })?;
    linker.func_wrap(WASI, "random_get", |guest: Guest, buffer: u32, length: u32| {
        answer(guest, |world, memory| {
            world.note_reading();
            // Otherwise it must vary, or a search for a prime, say, would never end.
            world.draws += u64::from(!world.repeats_entropy);
            fastrand::Rng::with_seed(world.draws).fill(memory.at(buffer, length as usize)?);
            Ok(())
        })
    })?;
    Ok(linker)
}

/// Defines the pair of functions that hand over the arguments, or the environment.
fn add_strings(linker: &mut Linker<World>, prefix: &str, strings: fn(&World) -> Vec<String>) -> Result<()> {
    linker.func_wrap(WASI, &format!("{prefix}_sizes_get"), move |guest: Guest, count: u32, bytes: u32| {
        answer(guest, |world, memory| {
            let strings = strings(world);
            memory.write_size(count, strings.len())?;
            memory.write_size(bytes, strings.iter().map(|string| string.len() + 1).sum())
        })
    })?;
    linker.func_wrap(WASI, &format!("{prefix}_get"), move |guest: Guest, pointers: u32, mut next: u32| {
        answer(guest, |world, memory| {
            for (string, pointer) in strings(world).into_iter().zip((pointers..=u32::MAX).step_by(4)) {
                memory.write(pointer, &next.to_le_bytes())?;
                memory.write(next, format!("{string}\0").as_bytes())?;
                next += u32::try_from(string.len())? + 1;
            }
            Ok(())
        })
    })?;
    Ok(())
}

fn write(guest: Guest, _descriptor: u32, vectors: u32, count: u32, written: u32) -> Result<i32> {
    answer(guest, |world, memory| {
        let mut total = 0;
        for vector in (vectors..=u32::MAX).step_by(8).take(count as usize) {
            let vector = u64::from_le_bytes(memory.read(vector)?);
            let bytes = memory.at(vector as u32, (vector >> 32) as usize)?;
            if world.output.len() < MAX_OUTPUT {
                world.output += &String::from_utf8_lossy(bytes);
            }
            total += bytes.len();
        }
        memory.write_size(written, total)
    })
}

/// With no files, all that can be waited for is a clock. It jumps ahead.
fn sleep(guest: Guest, subscription: u32, event: u32, _count: u32, ready: u32) -> Result<i32> {
    answer(guest, |world, memory| {
        let timeout = u64::from_le_bytes(memory.read(subscription.saturating_add(24))?);
        world.elapsed = world.elapsed.saturating_add(timeout);
        let user_data: [u8; 8] = memory.read(subscription)?;
        memory.at(event, 32)?.fill(0);
        memory.write(event, &user_data)?;
        memory.write_size(ready, 1)
    })
}
