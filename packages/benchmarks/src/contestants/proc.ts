import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export interface Usage {
  /** User and system time of all threads, since the process started. */
  cpuMs: number;
  rssMiB: number;
  peakRssMiB: number;
}

/** Linux reports times in hundredths of a second, whatever the kernel's own tick. */
const msPerTick = 10;

export function usageOf(pid: number): Usage {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  // The command's name may hold spaces, so fields are counted from its end.
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13);
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const mebibytes = (field: string): number =>
    Number(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(status)?.[1]) / 1024;
  return {
    cpuMs: (Number(user) + Number(system)) * msPerTick,
    rssMiB: mebibytes('VmRSS'),
    peakRssMiB: mebibytes('VmHWM'),
  };
}

/** The CPU time of the etcd and kube-apiserver that keep their files in this directory. */
export function readServersCpuMs(directory: string): number {
  const pids = readdirSync('/proc').filter((entry) => {
    try {
      const [program = '', ...args] = readFileSync(`/proc/${entry}/cmdline`, 'utf8').split('\0');
      const isServer = args.some((arg) => /^--(data-dir|etcd-servers)=/.test(arg)) && !program.endsWith('sh');
      return /^\d+$/.test(entry) && isServer && args.some((arg) => arg.includes(directory));
    } catch {
      return false; // No process, or one that has ended since the listing.
    }
  });
  if (pids.length !== 2)
    throw new Error(`Expected etcd and kube-apiserver in /proc, and found ${pids.length} servers.`);
  return pids.reduce((sum, pid) => sum + usageOf(Number(pid)).cpuMs, 0);
}

export function socketsOf(pid: number): number {
  return readdirSync(`/proc/${pid}/fd`).filter((descriptor) => {
    try {
      // The first four are the harness's.
      return Number(descriptor) > 3 && readlinkSync(`/proc/${pid}/fd/${descriptor}`).startsWith('socket:');
    } catch {
      return false; // Closed since the listing.
    }
  }).length;
}
