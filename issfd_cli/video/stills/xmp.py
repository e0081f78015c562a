"""Take out of a photograph's XMP what points at data that the output does not have."""

import re
from xml.dom import minidom
from xml.parsers.expat import ExpatError

# Namespaces and properties that announce a gain map, a video, a depth map or more XMP.
_POINTERS = (
    r"hdr-gain-map|HDRGainMap|photos/1\.0/(container|depthmap|image|audio)|photos/dd/"
    r"|MotionPhoto|MicroVideo|HasExtendedXMP"
)


def without_pointers(xmp: bytes) -> bytes | None:
    """None if it has pointers and cannot be parsed. Viewers fail on a pointer that dangles."""
    if not re.search(_POINTERS.encode(), xmp):
        return xmp
    try:
        document = minidom.parseString(xmp.rstrip(b"\0"))
    except (ExpatError, ValueError, LookupError):
        return None
    for element in document.getElementsByTagName("*"):
        if re.search(_POINTERS, f"{element.namespaceURI} {element.tagName}") and element.parentNode:
            element.parentNode.removeChild(element)
            continue
        for attribute in list(element.attributes.values()):
            namespace = attribute.value if attribute.prefix == "xmlns" else attribute.namespaceURI
            if re.search(_POINTERS, f"{namespace} {attribute.name}"):
                element.removeAttribute(attribute.name)
    return "".join(node.toxml() for node in document.childNodes).encode()
