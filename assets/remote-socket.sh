# Runs in codeman's folder on an SSH host, before each tmux client, and sets `socket`.
# Hosts may share that folder, and a socket only works on the host that made it. So tmux.sock belongs to the host that
# tmux.owner names, and every other host has a socket named after its boot, which a new host name does not change.
# Unless the owner has to be settled, it starts no program.
boot= machine= name= their_boot= their_name=
{
read -r boot </proc/sys/kernel/random/boot_id
read -r machine </etc/machine-id
read -r name </proc/sys/kernel/hostname
read -r their_boot their_name <tmux.owner
} 2>/dev/null
boot=$machine-$boot name=$machine-$name
socket=tmux-$boot.sock
if [ -S "$socket" ]; then :
elif [ "$their_boot" = "$boot" ]; then socket=tmux.sock
elif [ "$their_name" = "$name" ]; then
  # The owner has rebooted.
  (echo "$boot $name" >tmux.owner) 2>/dev/null && socket=tmux.sock
elif [ -n "$their_boot" ]; then :
elif tmux -f /dev/null -S tmux.sock list-sessions </dev/null >/dev/null 2>&1; then
  # Our own server, from a version that named no owner.
  (echo "$boot $name" >tmux.owner) 2>/dev/null
  socket=tmux.sock
else
  # On a network file system, a socket that is dead from here may be that of another host's server.
  disk=local
  [ -S tmux.sock ] && disk=$(stat -f -c %T . 2>/dev/null)
  case $disk in local | ext* | xfs | btrfs | zfs | f2fs | tmpfs | overlay*)
    (set -C; echo "$boot $name" >tmux.owner) 2>/dev/null && socket=tmux.sock
  esac
fi
