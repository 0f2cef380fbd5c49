"""Writes the C# for proto/, since the library may depend on no package.

Run it in the repository's root, with buf on PATH. With --check it only compares.
"""

import html
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]
Comments = dict[tuple[int, ...], str]

OUTPUT = Path("sdk/dotnet/Vpod/Generated")
# Where vpodctl's word is not that of proto/.
WORDS: dict[str, str] = json.loads(Path("sdk/words.json").read_bytes())
# For each package, its namespace and who may see it.
PACKAGES = {"vpod.v1": ("Vpod.V1", "public"), "vpod.adapter.v1": ("Vpod.Contract", "internal")}
CANCEL = "CancellationToken cancel = default"
# JSON has these as they are.
PLAIN = {
    "TYPE_BOOL": "bool",
    "TYPE_DOUBLE": "double",
    "TYPE_INT32": "int",
    "TYPE_UINT32": "uint",
    "TYPE_STRING": "string",
    ".google.protobuf.Empty": "Vpod.Empty",
    ".google.protobuf.FieldMask": "string",
}
# JSON has these as text: the C# type, and the method of Json that reads it.
TEXT = {
    "TYPE_INT64": ("long", "ToInt64"),
    "TYPE_UINT64": ("ulong", "ToUInt64"),
    "TYPE_BYTES": ("byte[]", "ToBytes"),
    ".google.protobuf.Duration": ("System.TimeSpan", "ToTimeSpan"),
    ".google.protobuf.Timestamp": ("System.DateTimeOffset", "ToTime"),
}


def pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def type_name(full_name: str) -> str:
    """A nested type gets its parent's name in front, as in EggEventChange."""
    package = next(it for it in PACKAGES if full_name.startswith(f".{it}."))
    return f"global::{PACKAGES[package][0]}.{full_name[len(package) + 2 :].replace('.', '')}"


def summary(text: str) -> str:
    return f"/// <summary>{html.escape(' '.join(text.split()), quote=False)}</summary>"


def property_lines(field: Node, owner: str) -> Iterator[str]:
    kind: str = field.get("typeName") or field["type"]
    if kind in TEXT:
        shown, read = TEXT[kind]
    elif field["type"] == "TYPE_ENUM":
        shown, read = type_name(kind), f"ToEnum<{type_name(kind)}>"
    else:
        shown, read = PLAIN.get(kind) or type_name(kind), ""
    stored, backing = "string" if read else shown, f"_{field['jsonName']}"
    write = "Json.Text(value)" if read else "value"
    if field["label"] == "LABEL_REPEATED":
        items = f"({backing} ?? [])"
        get = f"[.. {items}.Select(Json.{read})]" if read else items
        write = "[.. value.Select(it => Json.Text(it))]" if read else "[.. value]"
        stored, shown = f"{stored}[]?", f"IReadOnlyList<{shown}>"
    elif "oneofIndex" in field or field["type"] == "TYPE_MESSAGE":
        get = f"{backing} is null ? null : Json.{read}({backing})" if read else backing
        write = "value is { } set ? Json.Text(set) : null" if read else write
        stored, shown = f"{stored}?", f"{shown}?"
    elif stored == "string":
        get = f"Json.{read}({backing})" if read else f'{backing} ?? ""'
        stored = "string?"
    else:
        get = backing
    # C# forbids a member with its type's name.
    name = pascal(field["name"]) + ("Value" if pascal(field["name"]) == owner else "")
    yield f"public {shown} {name} {{ get => {get}; set => {backing} = {write}; }}"
    member = f'[DataMember(Name = "{field["jsonName"]}", EmitDefaultValue = false)]'
    yield f"{member} private {stored} {backing};"


def enum_lines(enum: Node, name: str, path: tuple[int, ...], notes: Comments) -> Iterator[str]:
    prefix = enum["value"][0]["name"].removesuffix("UNSPECIFIED")
    yield f"enum {name}"
    yield "{"
    for index, value in enumerate(enum["value"]):
        case = pascal(value["name"].removeprefix(prefix)).replace("Battletech", "BattleTech")
        yield "    " + summary(notes[(*path, 2, index)])
        yield f'    [EnumMember(Value = "{value["name"]}")] {case} = {value["number"]},'
    yield "}"


def class_lines(message: Node, name: str, path: tuple[int, ...], notes: Comments) -> Iterator[str]:
    yield f"sealed partial class {name}"
    yield "{"
    for index, field in enumerate(message.get("field", [])):
        yield "    " + summary(notes[(*path, 2, index)])
        yield from ("    " + line for line in property_lines(field, name))
    yield "    /// <summary>The message as proto3 JSON.</summary>"
    yield "    public override string ToString() => Json.ToText(this);"
    yield "}"


def type_lines(
    parent: Node, prefix: str, path: tuple[int, ...], notes: Comments, access: str
) -> Iterator[str]:
    # The numbers are those of the fields in descriptor.proto, by which comments are filed.
    lists = (("nestedType", 3), ("enumType", 4)) if path else (("messageType", 4), ("enumType", 5))
    for key, number in lists:
        for index, node in enumerate(parent.get(key, [])):
            name, here, is_enum = prefix + node["name"], (*path, number, index), key == "enumType"
            head, *body = (enum_lines if is_enum else class_lines)(node, name, here, notes)
            yield summary(notes[here])
            yield f"{'' if is_enum else '[DataContract] '}{access} {head}"
            yield from body
            yield from type_lines(node, name, here, notes, access)


def comments(file: Node) -> Comments:
    places = file["sourceCodeInfo"]["location"]
    return {tuple(it.get("path", [])): it.get("leadingComments", "") for it in places}


def message_lines(files: list[Node]) -> Iterator[str]:
    for used in ("System.Collections.Generic", "System.Linq", "System.Runtime.Serialization"):
        yield f"using {used};"
    for file in files:
        if file["package"] in PACKAGES:
            namespace, access = PACKAGES[file["package"]]
            yield f"\n// {file['name']}\nnamespace {namespace}\n{{"
            yield from ("    " + line for line in type_lines(file, "", (), comments(file), access))
            yield "}"


def api_lines(files: list[Node]) -> Iterator[str]:
    yield "using System.Threading;\nusing System.Threading.Tasks;\n\nnamespace Vpod;\n"
    yield "public sealed partial class VpodApi\n{"
    for file in files:
        for index, service in enumerate(file.get("service", [])):
            for place, method in enumerate(service["method"]):
                result, call = type_name(method["outputType"]), "CallAsync"
                call = f"{'StreamAsync' if method.get('serverStreaming') else call}<{result}>"
                result = f"ResponseStream<{result}>" if method.get("serverStreaming") else result
                request = f"{type_name(method['inputType'])} request"
                yield "    " + summary(comments(file)[6, index, 2, place])
                yield f"    public Task<{result}> {method['name']}Async({request}, {CANCEL}) =>"
                yield f'        {call}("{service["name"]}/{method["name"]}", request, cancel);'
    yield "}"


def parameter(field: Node, name: str) -> tuple[str, str]:
    """Its declaration, and the value that its field gets."""
    kind: str = field.get("typeName") or field["type"]
    shown = TEXT[kind][0] if kind in TEXT else PLAIN.get(kind) or type_name(kind)
    name = name.split("_")[0] + pascal(name.partition("_")[2])
    if field["label"] == "LABEL_REPEATED":
        return f"System.Collections.Generic.IReadOnlyList<{shown}>? {name} = null", f"{name} ?? []"
    if "oneofIndex" in field or field["type"] == "TYPE_MESSAGE":
        return f"{shown}? {name} = null", name
    return f"{shown} {name} = " + ('""' if shown == "string" else "default"), name


def parameters(fields: list[Node], suffix: str = "") -> tuple[str, str]:
    """Their declarations, and the initializer of their message."""
    pairs = [parameter(it, f"{WORDS.get(it['name'], it['name'])}{suffix}") for it in fields]
    values = (f"{pascal(it['name'])} = {pair[1]}" for it, pair in zip(fields, pairs, strict=True))
    return ", ".join(it for it, _ in pairs), ", ".join(values)


def word_lines(files: list[Node]) -> Iterator[str]:
    """Faults and settings, in vpodctl's words."""
    found = {
        f".{file['package']}.{it['name']}": (it.get("field", []), comments(file)[4, index])
        for file in files
        for index, it in enumerate(file.get("messageType", []))
    }
    yield "namespace Vpod;\n"
    yield summary("The faults of vpodctl fault add, for AddFaultAsync.")
    yield "public static class Faults\n{"
    for effect in (it for it in found[".vpod.v1.Fault"][0] if "oneofIndex" in it):
        name, (fields, meaning) = pascal(effect["name"]), found[effect["typeName"]]
        declared, values = parameters(fields)
        yield "    " + summary(meaning)
        yield f"    public static V1.Fault {name}({declared}) =>"
        yield f"        new() {{ {name} = new() {{ {values} }} }};"
    yield "}\n\npublic partial class PodSet\n{"
    own, values = parameters(
        [it for it in found[".vpod.v1.Settings"][0] if it["name"] != "timings"]
    )
    timings, times = parameters(found[".vpod.v1.Timings"][0], "_time")
    yield "    " + summary("Changes the settings that are given. V1.Settings describes them.")
    yield f"    public System.Threading.Tasks.Task<string> SetAsync({own}, {timings}) =>"
    yield f"        UpdateAsync(new() {{ {values}, Timings = new() {{ {times} }} }},"
    yield "            clearPeers: assumedPeers is { Count: 0 });\n}"


def main() -> None:
    image = subprocess.check_output(["buf", "build", "proto", "-o", "-#format=json"])
    files = json.loads(image)["file"]
    head = "// <auto-generated> by sdk/dotnet/generate.py, from proto/. </auto-generated>"
    for name, lines in ("Messages", message_lines), ("Api", api_lines), ("Words", word_lines):
        path = OUTPUT / f"{name}.g.cs"
        text = "\n".join([head, "#nullable enable", *lines(files), ""])
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date; run python3 {sys.argv[0]}")


if __name__ == "__main__":
    main()
