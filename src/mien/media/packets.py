"""XMP packets as documents: parse them warily, find properties, and write them back whole."""

import re
from collections.abc import Iterator
from xml.dom import minidom
from xml.dom.minidom import Document, Element, Node
from xml.parsers.expat import ExpatError

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "mien": "urn:mien:xmp:1.0/",
}

EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()

MAX_BYTES, MAX_DEPTH = 1 << 24, 100

ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
"""Characters that XML cannot hold in any form."""

ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
QUOTED = ESCAPES | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


def parse(content: bytes) -> Document:
    """An XMP packet. Anything else raises `ValueError`, as do entities, which XMP never has."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"over {MAX_BYTES >> 20} MiB")
    if b"<!DOCTYPE" in content.replace(b"\0", b""):
        raise ValueError("it has a DOCTYPE")
    is_wide = b"\0" in content[:4]
    try:
        document = minidom.parseString(content if is_wide else content.strip(b"\0 \t\r\n"))
    except (ExpatError, LookupError) as error:
        raise ValueError(str(error)) from error
    level = list(elements(document))
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in elements(parent)]
    if level:
        raise ValueError("it is nested too deeply")
    root(document)
    return document


def root(document: Document) -> Element:
    """The rdf:RDF element."""
    for element in document.getElementsByTagNameNS(NAMESPACES["rdf"], "RDF"):
        return element
    raise ValueError("it has no rdf:RDF")


def elements(parent: Node) -> Iterator[Element]:
    """The children that are elements."""
    return (child for child in parent.childNodes if isinstance(child, Element))


def is_named(node: Element | minidom.Attr, name: str) -> bool:
    """Whether a node has a name such as "rdf:li", whatever prefix its file gives the namespace."""
    prefix, local = name.split(":")
    uri = (node.namespaceURI or "").replace("https:", "http:", 1)
    return node.localName == local and uri == NAMESPACES[prefix]


def child(parent: Element | None, name: str) -> Element | None:
    """A field of a structure, or a property of `root`, that is written as an element."""
    for element in elements(parent) if parent else ():
        found = child(element, name) if is_named(element, "rdf:Description") else None
        if found or is_named(element, name):
            return found or element
    return None


def attribute(parent: Element | None, name: str) -> minidom.Attr | None:
    """A field of a structure, or a property of `root`, that is written as an attribute."""
    if parent is None:
        return None
    holders = (parent, *(each for each in elements(parent) if is_named(each, "rdf:Description")))
    return next(
        (a for each in holders for a in each.attributes.values() if is_named(a, name)), None
    )


def value(parent: Element | None, name: str) -> str:
    """A field's text, however it is written; "" if there is none."""
    if found := attribute(parent, name):
        return found.value.strip()
    return text(element) if (element := child(parent, name)) else ""


def unset(parent: Element, name: str) -> None:
    """Remove a field, however it is written."""
    if (found := attribute(parent, name)) and found.ownerElement:
        found.ownerElement.removeAttributeNode(found)
    elif element := child(parent, name):
        drop(element)


def text(element: Element) -> str:
    """The text directly in an element."""
    return "".join(n.data for n in element.childNodes if isinstance(n, minidom.Text)).strip()


def array(field: Element | None) -> Element | None:
    """The bag or sequence that a field holds."""
    return child(field, "rdf:Bag") or child(field, "rdf:Seq")


def items(field: Element | None) -> list[Element]:
    """The items of a field that holds an array."""
    return list(elements(held)) if (held := array(field)) else []


def add(parent: Element, name: str, content: str | None = None, struct: bool = False) -> Element:
    """Append an element on a line of its own, with text, or to be filled as a structure."""
    document = parent.ownerDocument
    assert document is not None
    above = list(ancestry(parent))
    element = document.createElementNS(NAMESPACES[prefix := name.split(":")[0]], name)
    for used in dict.fromkeys((prefix, "rdf") if struct else (prefix,)):
        declared = (e.getAttribute(f"xmlns:{used}") for e in above)
        if next(filter(None, declared), None) != NAMESPACES[used]:
            element.setAttribute(f"xmlns:{used}", NAMESPACES[used])
    if struct:
        element.setAttributeNS(NAMESPACES["rdf"], "rdf:parseType", "Resource")
    if content is not None:
        element.appendChild(document.createTextNode(ILLEGAL.sub("\ufffd", content)))
    indent, last = "\n" + " " * (len(above) - 1), parent.lastChild
    if not (isinstance(last, minidom.Text) and last.data.isspace()):
        last = parent.appendChild(document.createTextNode(indent))
    parent.insertBefore(document.createTextNode(indent + " "), last)
    parent.insertBefore(element, last)
    return element


def add_property(document: Document, name: str, *prefixes: str, struct: bool = False) -> Element:
    """Append a property in a description of its own, which declares the `prefixes` of its parts."""
    rdf = root(document)
    about = value(rdf, "rdf:about")  # which all descriptions must share
    description = add(rdf, "rdf:Description")
    description.setAttributeNS(NAMESPACES["rdf"], "rdf:about", about)
    for prefix in (name.split(":")[0], *prefixes):
        description.setAttribute(f"xmlns:{prefix}", NAMESPACES[prefix])
    return add(description, name, struct=struct)


def ancestry(node: Node | None) -> Iterator[Element]:
    """An element and those around it, from the inside out."""
    while isinstance(node, Element):
        yield node
        node = node.parentNode


def drop(element: Element) -> None:
    """Remove an element with its line, and a top-level description that this leaves empty."""
    _, parent, *above = ancestry(element)
    if isinstance(before := element.previousSibling, minidom.Text) and before.data.isspace():
        parent.removeChild(before)
    parent.removeChild(element)
    if above and is_named(above[0], "rdf:RDF") and not any(elements(parent)):
        attributes = (each for each in parent.attributes.values() if "xmlns" not in each.name)
        if all(is_named(each, "rdf:about") for each in attributes):
            drop(parent)


def serialised(node: Node) -> str:
    """A node as XML. Unlike `toxml`, this keeps the line breaks and tabs in attributes."""
    if isinstance(node, Document):
        return "".join(f"{serialised(each)}\n" for each in node.childNodes)
    if isinstance(node, Element):
        attributes = node.attributes.items()
        start = node.tagName + "".join(f' {k}="{v.translate(QUOTED)}"' for k, v in attributes)
        inner = "".join(map(serialised, node.childNodes))
        return f"<{start}>{inner}</{node.tagName}>" if inner else f"<{start}/>"
    return node.data.translate(ESCAPES) if isinstance(node, minidom.Text) else node.toxml()
