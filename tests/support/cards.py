"""A made-up /sys and /proc, with the links and look-alikes of real ones."""

import struct

from janusmon.backends.drm.cards import AMD_DRIVERS, INTEL_DRIVERS, cards
from janusmon.backends.drm.sampler import CardSampler


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name("draft")
        draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        draft.replace(path)


def sensors(**files):
    return {f"hwmon/hwmon3/{name}": content for name, content in files.items()}


def metrics_table(version, size, *fields):
    """Each field is an offset, a struct format and its values. The rest is unsupported."""
    table = bytearray(struct.pack("<HBB", size, *version).ljust(size, b"\xff"))
    for offset, shape, *values in fields:
        struct.pack_into(f"<{shape}", table, offset, *values)
    return bytes(table)


class Kernel:
    def __init__(self, folder, monkeypatch):
        self.sys, self.proc, self.now_s = folder / "sys", folder / "proc", 100.0
        (self.sys / "class/drm").mkdir(parents=True)
        self.proc.mkdir()
        monkeypatch.setenv("JANUS_SYSFS", str(self.sys))

    def card(self, number, driver, files=()):
        """At bus 0xN0. Returns its device's folder."""
        pci, vendor = f"0000:{number}0:00.0", "1002" if driver == "amdgpu" else "8086"
        device = self.sys / "devices/pci0000:00" / pci
        uevent = f"DRIVER={driver}\nPCI_ID={vendor}:FFF{number}\nPCI_SLOT_NAME={pci}"
        write(device, {"uevent": uevent, "power/runtime_status": "active"} | dict(files))
        for node in (f"card{number}", f"renderD{128 + number}", f"card{number}/card{number}-DP-1"):
            folder = device / "drm" / node
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "device").symlink_to(device)
            (self.sys / "class/drm" / folder.name).symlink_to(folder)
        return device

    def open(self, pid, descriptor, number, client, **fields):
        link = self.proc / f"{pid}/fd/{descriptor}"
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(f"/dev/dri/renderD{128 + number}")
        fields |= {"client_id": client, "pdev": f"0000:{number}0:00.0"}
        lines = [f"drm-{key.replace('_', '-')}:\t{value}" for key, value in fields.items()]
        write(self.proc, {f"{pid}/fdinfo/{descriptor}": "\n".join(["pos:\t0", *lines])})

    def compute(self, pid, number, size_bytes, partition=0):
        """Memory that a process holds through /dev/kfd."""
        gpu = 1000 * number + partition + 7
        node = f"topology/nodes/{gpu}"
        properties = f"simd_count 1216\nlocation_id {number * 0x1000 + partition}\ndomain 0"
        files = {f"{node}/gpu_id": gpu, f"{node}/properties": properties}
        write(self.sys / "class/kfd/kfd", files | {f"proc/{pid}/vram_{gpu}": size_bytes})

    def sampler(self):
        found = cards(AMD_DRIVERS + INTEL_DRIVERS)
        return CardSampler(found, "any", self.proc, lambda: self.now_s)

    def sample(self, sampler, *pids, after_s=1):
        """By the name of each card."""
        self.now_s += after_s
        found = {}
        for device, name, value in sampler.sample(pids):
            found.setdefault(device.index, {})[name] = value
        return found
