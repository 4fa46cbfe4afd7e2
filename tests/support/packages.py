"""The files of a small registry. It has one package, `tiny`, for each package manager."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def python_files():
    info, path = "tiny-1.0.dist-info", "/pypi/files/tiny-1.0-py3-none-any.whl"
    wheel = {
        "tiny.py": "",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    return {path: zipped(wheel), "/pypi/simple/tiny/": f'<a href="{path}">tiny</a>'.encode()}


def npm_files(url, name, files):
    manifest = {"name": name, "version": "9.0.0", "bin": {name: "bin/pnpm.cjs"} if files else {}}
    files = {"package.json": json.dumps(manifest), **files}
    tarball = tarred({f"package/{path}": text for path, text in files.items()})
    path = f"/npm/{name}/-/{name}-9.0.0.tgz"
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    version = {**manifest, "dist": {"tarball": url + path, "integrity": integrity}}
    index = {"name": name, "dist-tags": {"latest": "9.0.0"}, "versions": {"9.0.0": version}}
    index["time"] = {"9.0.0": "2020-01-01T00:00:00Z"}
    return {
        path: tarball,
        f"/npm/{name}": json.dumps(index).encode(),
        f"/npm/{name}/9.0.0": json.dumps(version).encode(),
    }


def cargo_files(url):
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\n'
    crate = tarred({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": ""})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    return {
        "/cargo/config.json": json.dumps({"dl": f"{url}/crates", "auth-required": True}).encode(),
        "/cargo/ti/ny/tiny": json.dumps(entry).encode(),
        "/crates/tiny/1.0.0/download": crate,
    }


def go_files():
    module, folder = "module example.com/tiny\n", "/go/example.com/tiny/@v"
    return {
        f"{folder}/v1.0.0.info": b'{"Version": "v1.0.0"}',
        f"{folder}/v1.0.0.mod": module.encode(),
        f"{folder}/v1.0.0.zip": zipped({"example.com/tiny@v1.0.0/go.mod": module}),
    }


def registry_files(url):
    return {
        **python_files(),
        **npm_files(url, "tiny", {}),
        **npm_files(url, "pnpm", {"bin/pnpm.cjs": "console.log('tiny')"}),
        **cargo_files(url),
        **go_files(),
    }
