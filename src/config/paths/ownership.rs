//! Decides which of the host folders in a state folder is this host's. It does no I/O.
//!
//! Taking another host's folder would cut its agents off from their socket. Leaving our own would hide our tabs until
//! `restore --from` fetches them. The first is worse, so in doubt a host gets a new folder.

use super::identity::Identity;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerState {
    /// Its socket takes connections, so it runs under this kernel.
    Answers,
    /// It holds its lock, and its socket is dead from here.
    OutOfReach,
    /// Neither. Where locks do not cross the network, another host's running server looks like this too.
    Silent,
}

/// What can be seen of one host folder.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// None for a folder from before hosts were told apart.
    pub owner: Option<Identity>,
    pub server: ServerState,
    pub has_tabs: bool,
}

/// Why a folder is ours, the strongest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    ServerIsOurs,
    Unchanged,
    Rebooted,
    Renamed,
    RebuiltUnderTheSameName,
    OnlyHostOfThisDisk,
    Unclaimed,
}

/// The index of this host's folder. None if it needs a new one.
pub fn choose(us: &Identity, candidates: &[Candidate], is_on_network: bool) -> Option<usize> {
    let reason = |candidate| reason_for(us, candidate, is_on_network, candidates.len());
    let ours = candidates.iter().enumerate().filter_map(|(index, candidate)| Some((reason(candidate)?, index)));
    ours.min().map(|(_, index)| index)
}

fn reason_for(us: &Identity, candidate: &Candidate, is_on_network: bool, folders: usize) -> Option<Reason> {
    let Some(owner) = &candidate.owner else {
        return match candidate.server {
            ServerState::Answers => Some(Reason::ServerIsOurs),
            ServerState::Silent if !is_on_network || !candidate.has_tabs => Some(Reason::Unclaimed),
            ServerState::Silent | ServerState::OutOfReach => None,
        };
    };
    let (has_our_name, has_our_machine_id) = (owner.name == us.name, owner.machine_id == us.machine_id);
    match candidate.server {
        ServerState::Answers if has_our_name || owner.is_same_system_as(us) => Some(Reason::ServerIsOurs),
        _ if owner.is_unchanged_from(us) => Some(Reason::Unchanged),
        ServerState::Answers | ServerState::OutOfReach => None,
        ServerState::Silent if has_our_name && has_our_machine_id => Some(Reason::Rebooted),
        ServerState::Silent if !us.boot_id.is_empty() && owner.is_same_system_as(us) => Some(Reason::Renamed),
        // On a network, the same machine id may be that of a clone.
        ServerState::Silent if has_our_machine_id && !is_on_network => Some(Reason::Renamed),
        ServerState::Silent if has_our_name => Some(Reason::RebuiltUnderTheSameName),
        ServerState::Silent if folders == 1 && !is_on_network => Some(Reason::OnlyHostOfThisDisk),
        ServerState::Silent => None,
    }
}

#[cfg(test)]
mod tests {
    use super::ServerState::*;
    use super::*;

    /// From a name, a machine id and a boot id.
    fn host(words: &str) -> Identity {
        let [name, machine_id, boot_id] = [0, 1, 2].map(|index| words.split(' ').nth(index).unwrap().to_owned());
        Identity { name, machine_id, boot_id, ..Identity::default() }
    }

    fn folder(owner: &str, server: ServerState) -> Candidate {
        Candidate { owner: Some(host(owner)), server, has_tabs: true }
    }

    #[test]
    fn a_host_keeps_its_folder_through_changes_and_never_takes_that_of_another() {
        for (what, us, server, on_a_disk, on_a_network) in [
            ("renamed while its agents run", "new m1 b1", Answers, true, true),
            ("renamed with no server", "new m1 b1", Silent, true, true),
            ("its socket was deleted", "old m1 b1", OutOfReach, true, true),
            ("rebooted", "old m1 b2", Silent, true, true),
            ("rebuilt under its name", "old m2 b2", Silent, true, true),
            ("renamed and rebooted, or a clone", "new m1 b2", Silent, true, false),
            ("rebuilt under a new name, or another host", "new m2 b2", Silent, true, false),
            ("another host", "new m2 b2", OutOfReach, false, false),
            ("a clone with the same name", "old m1 b2", OutOfReach, false, false),
            ("a container beside it", "new m2 b1", Answers, false, false),
        ] {
            let is_ours = |is_on_network| choose(&host(us), &[folder("old m1 b1", server)], is_on_network).is_some();
            assert_eq!((is_ours(false), is_ours(true)), (on_a_disk, on_a_network), "{what}");
        }
    }

    #[test]
    fn a_folder_from_an_earlier_version_goes_to_the_host_that_runs_its_server() {
        let earlier = |server, has_tabs| [Candidate { owner: None, server, has_tabs }];
        let us = host("a m1 b1");
        assert_eq!(choose(&us, &earlier(Answers, true), true), Some(0));
        assert_eq!(choose(&us, &earlier(Silent, true), true), None);
        assert_eq!(choose(&us, &earlier(Silent, false), true), Some(0));
        assert_eq!(choose(&us, &earlier(Silent, true), false), Some(0));
    }

    #[test]
    fn hosts_that_reboot_in_any_order_each_keep_one_folder() {
        let mut rng = fastrand::Rng::with_seed(70);
        for _ in 0..200 {
            let (are_clones, locks_work) = (rng.bool(), rng.bool());
            let mut boots = [0; 4];
            // The host that made each folder, its identity when it last looked, and whether its server runs.
            let mut folders: Vec<(usize, Identity, bool)> = Vec::new();
            for _ in 0..30 {
                let number = rng.usize(..boots.len());
                let own = folders.iter().position(|(maker, ..)| *maker == number);
                if let (Some(own), true) = (own, rng.bool()) {
                    boots[number] += 1;
                    folders[own].2 = false;
                }
                let machine = if are_clones { 0 } else { number };
                let us = host(&format!("h{number} m{machine} b{number}-{}", boots[number]));
                let see = |(maker, owner, is_running): &(usize, Identity, bool)| {
                    let server = match is_running {
                        true if *maker == number => Answers,
                        true if locks_work => OutOfReach,
                        _ => Silent,
                    };
                    Candidate { owner: Some(owner.clone()), server, has_tabs: true }
                };
                assert_eq!(choose(&us, &folders.iter().map(see).collect::<Vec<_>>(), true), own);
                match own {
                    Some(own) => folders[own] = (number, us, rng.bool()),
                    None => folders.push((number, us, rng.bool())),
                }
            }
        }
    }
}
