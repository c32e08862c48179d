//! The life of one set: loading it, one process at a time, and closing it. Whatever is not ready is refused.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::source::Source;
use super::store::{Flight, Store};
use super::telemetry::{Event, Sink};
use super::{Cause, Error, Exclude, Fault, Freshness, Snapshot, State, Status};
use crate::config::{self, Config, Paths, SkillSet};

const POLL: Duration = Duration::from_millis(10);
/// What another process's load may take beyond its request, for a key command and the sink.
const PATIENCE: Duration = Duration::from_secs(45);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Load {
    /// As the last load ended, if that was just now; otherwise from the source.
    Due,
    Fresh,
    /// From the cache alone. It becomes the active snapshot.
    Cached,
    /// From the cache alone, for the caller and no one else.
    CachedOnce,
}

impl Load {
    pub fn for_launch(is_cached: bool) -> Self {
        if is_cached { Self::CachedOnce } else { Self::Due }
    }
}

/// What the user can do to a set.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    Sync,
    UseCache,
    /// Every load fails from here on. Agents that are running keep what they were given.
    Close,
    /// Forgets a denial, a close and the cache, so that only a fresh load can make the set ready.
    Reset,
}

pub struct Provider<'a> {
    pub name: &'a str,
    set: &'a SkillSet,
    paths: &'a Paths,
    source: Source<'a>,
    store: Store,
    sink: Sink<'a>,
}

impl<'a> Provider<'a> {
    pub fn all(config: &'a Config, paths: &'a Paths) -> impl Iterator<Item = Self> {
        let base = paths.config.parent().unwrap_or(Path::new("/"));
        config.skills.iter().map(move |(name, set)| {
            let (name, source) = (name.get_ref().as_str(), Source::of(set, base));
            let store = Store::new(paths, name, source.fingerprint(Exclude(set.exclude())));
            Self { name, set, paths, source, store, sink: Sink { name, set, base } }
        })
    }

    /// By its exact name, or else in any letter case.
    pub fn find(config: &'a Config, paths: &'a Paths, name: &str) -> Result<Self, Error> {
        let all = || Self::all(config, paths);
        all()
            .find(|known| known.name == name)
            .or_else(|| all().find(|known| known.name.eq_ignore_ascii_case(name.trim())))
            .ok_or_else(|| Error::Unknown { name: name.into(), known: all().map(|known| known.name.into()).collect() })
    }

    pub fn origin(&self) -> String {
        self.source.describe()
    }

    /// It loads nothing.
    pub fn state(&self) -> State {
        let mut state = self.store.state();
        // A process that was killed in flight has left its mark, but not its lock.
        let is_locked =
            || File::open(self.paths.lock_path(&self.lock_name())).is_ok_and(|file| file.try_lock().is_err());
        if state.flying.is_some() && is_locked() {
            state.status = Status::Loading;
        } else if state.status == Status::Ready
            && let Err(fault) = self.store.cache(&state)
        {
            (state.status, state.freshness, state.fault) = (Status::Stale, Freshness::None, Some(fault));
        }
        state
    }

    /// With the caller's own fault, such as a missing key, which is not stored.
    pub fn state_after(&self, result: &Result<(), Error>) -> State {
        match result {
            Err(Error::Refused { fault, .. }) => State { fault: Some(fault.clone()), ..self.state() },
            _ => self.state(),
        }
    }

    /// Fails if the set is denied or closed.
    pub fn check_open(&self) -> Result<(), Error> {
        self.store.state().barred().map_or(Ok(()), |fault| Err(self.refused(fault)))
    }

    /// Waits for some process to load it.
    pub fn wait_until_ready(&self, limit: Duration) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            self.check_open()?;
            match self.state().status {
                Status::Ready => return Ok(()),
                status if start.elapsed() >= limit => return Err(Error::NotReady { set: self.name.into(), status }),
                _ => std::thread::sleep(POLL * 5),
            }
        }
    }

    pub fn load(&self, how: Load) -> Result<Snapshot, Error> {
        self.refuse_sink(Cause::ReentrantLoad)?;
        let kind = if matches!(how, Load::Due | Load::Fresh) { Freshness::Fresh } else { Freshness::Cached };
        let before = self.store.state().landed;
        let mut has_joined = false;
        let _lock = self.lock(|| {
            let state = State { status: Status::Loading, ..self.store.state() };
            if state.flying == Some(kind) && !std::mem::replace(&mut has_joined, true) {
                self.send(Event::new("load.singleflight_joined", &state).joined(self.store.join()))?;
            }
            Ok(())
        })?;
        let state = self.store.state();
        let shared = state.landed.as_ref().filter(|flight| flight.kind == kind && state.landed != before);
        if let Some(fault) = shared.and_then(|flight| flight.fault.clone()).or(state.barred()) {
            return Err(self.refused(fault));
        }
        if shared.is_some() {
            return self.store.cache(&state).map_err(|fault| self.refused(fault));
        }
        // Files cost nothing to read again, and an edit should count at once.
        let pause = self.set.refresh_seconds.unwrap_or(if self.set.paths.is_some() { 0 } else { 30 });
        if how == Load::Due && state.age().is_some_and(|age| age < Duration::from_secs(pause.into())) {
            self.send(Event::new("load.throttled", &state))?;
            let last = state.fault.clone().map_or_else(|| self.store.cache(&state), Err);
            return last.map_err(|fault| self.refused(fault));
        }
        self.fly(state, how, kind)
    }

    /// Does the one load that others wait for.
    fn fly(&self, mut state: State, how: Load, kind: Freshness) -> Result<Snapshot, Error> {
        let reader = (kind == Freshness::Fresh).then(|| self.source.reader(self.set));
        let reader = reader.transpose().map_err(|fault| self.refused(fault))?;
        let (start, status_before) = (Instant::now(), state.status);
        self.store.forget_joined();
        state.flying = Some(kind);
        self.store.save(&state)?;
        state.flying = None;

        let loading = State { status: Status::Loading, freshness: kind, ..state.clone() };
        let result = match self.sink.send(Event::new("load.started", &loading)) {
            Err(fault) => Err(fault),
            Ok(()) => {
                let cached = self.store.cache(&state);
                let loaded = match reader {
                    Some(reader) => reader.read(cached.ok(), Exclude(self.set.exclude())),
                    None => cached,
                };
                let is_only_cold = loaded.as_ref().is_err_and(|fault| fault.cause == Cause::NoCache);
                if how != Load::CachedOnce && !is_only_cold {
                    self.adopt(&mut state, &loaded, kind)?;
                }
                let (name, told) = match &loaded {
                    Ok(_) => ("load.succeeded", State { status: Status::Ready, freshness: kind, ..state.clone() }),
                    Err(_) => ("load.failed", state.clone()),
                };
                let ended = Event::new(name, &told).ended(start.elapsed(), loaded.as_ref().err());
                let sent = self
                    .announce(status_before, &state)
                    .and_then(|()| self.sink.send(ended.joined(self.store.joined())));
                sent.and(loaded)
            }
        };
        if how != Load::CachedOnce {
            state.landed = Some(Flight { id: fastrand::u64(..), kind, fault: result.as_ref().err().cloned() });
        }
        self.store.save(&state)?;
        result.map_err(|fault| self.refused(fault))
    }

    /// Stores how a load ended, before any sink can hold that up.
    fn adopt(&self, state: &mut State, loaded: &Result<Snapshot, Fault>, kind: Freshness) -> Result<(), Error> {
        (state.status, state.freshness) = match loaded {
            Ok(snapshot) => self.store.keep(state, snapshot).map(|()| (Status::Ready, kind))?,
            Err(fault) if fault.cause.is_denial() => {
                self.store.drop_cache(state);
                (Status::Denied, Freshness::None)
            }
            Err(_) => (Status::Stale, Freshness::None),
        };
        state.fault = loaded.as_ref().err().cloned();
        // A bad cache is no reason to put off asking the source.
        state.checked = (loaded.is_ok() || kind == Freshness::Fresh).then(SystemTime::now);
        Ok(self.store.save(state)?)
    }

    pub fn take(&self, step: Step) -> Result<(), Error> {
        match step {
            Step::Sync => self.load(Load::Fresh).map(drop),
            Step::UseCache => self.load(Load::Cached).map(drop),
            Step::Close => self.start_over(Status::Closed, Some(Cause::Closed.because("it has been closed"))),
            Step::Reset => self.start_over(Status::Cold, None),
        }
    }

    fn start_over(&self, status: Status, fault: Option<Fault>) -> Result<(), Error> {
        self.refuse_sink(Cause::ReentrantClose)?;
        let _lock = self.lock(|| Ok(()))?;
        let (before, mut state) = (self.store.state().status, self.store.cold());
        (state.status, state.fault) = (status, fault);
        self.store.drop_cache(&mut state);
        self.store.save(&state)?;
        self.announce(before, &state).map_err(|fault| self.refused(fault))
    }

    fn announce(&self, before: Status, state: &State) -> Result<(), Fault> {
        if before == state.status { Ok(()) } else { self.sink.send(Event::new("status.changed", state)) }
    }

    fn lock_name(&self) -> String {
        format!("skills-{}", self.name)
    }

    fn lock(&self, mut while_waiting: impl FnMut() -> Result<(), Error>) -> Result<File, Error> {
        let (file, start) = (self.paths.lock_file(&self.lock_name())?, Instant::now());
        let request = Duration::from_secs(self.set.timeout_seconds.map_or(0, |seconds| seconds.get().into()));
        while start.elapsed() < PATIENCE + request {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => while_waiting()?,
                Err(TryLockError::Error(source)) => {
                    return Err(config::Error::Write { path: self.paths.lock_path(&self.lock_name()), source }.into());
                }
            }
            std::thread::sleep(POLL);
        }
        Err(self.refused(Cause::Timeout.because("another process has been loading it for too long")))
    }

    fn refuse_sink(&self, cause: Cause) -> Result<(), Error> {
        if self.sink.is_calling() {
            return Err(self.refused(cause.because("its own telemetry command cannot load or close it")));
        }
        Ok(())
    }

    fn send(&self, event: Event) -> Result<(), Error> {
        self.sink.send(event).map_err(|fault| self.refused(fault))
    }

    fn refused(&self, fault: Fault) -> Error {
        Error::Refused { set: self.name.into(), fault }
    }
}
