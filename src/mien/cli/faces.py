"""Faces as the records and rows that the commands print."""

from collections.abc import Iterable, Iterator, Sequence

from mien.cli.output import Output, Record
from mien.faces import Array, Face
from mien.records import NAMING as NAMING
from mien.records import picture_record

PLACES = (
    "x1",
    "y1",
    "x2",
    "y2",
    *(f"{p}_{axis}" for p in ("left_eye", "right_eye", "nose", "mouth") for axis in "xy"),
)


class FaceOutput(Output):
    """Pictures and their faces. `fields` are the parts of a `Face` beyond its place to be shown."""

    def __init__(
        self, as_json: bool, as_csv: bool, fields: Sequence[str] = (), leading: Sequence[str] = ()
    ) -> None:
        table = ["path", *fields, "confidence", "box", *([] if fields else ["eyes"])]
        columns = ["path", *leading, "width", "height", *PLACES, "confidence", *fields, "error"]
        columns += [] if leading else ["page"]
        super().__init__(as_json, as_csv, table, columns)
        self.fields = fields

    def error(self, path: str, cause: str, **leading: float) -> None:
        """Print an input that could not be read."""
        self.fail(path, cause)
        if not self.is_table:
            self.write({"path": path, **leading, "error": cause})

    def picture(
        self,
        path: str,
        size: tuple[int, int],
        faces: Sequence[Face],
        vectors: Iterable[Array] = (),
        /,
        **leading: float,
    ) -> None:
        """Print a picture's faces."""
        record = {"path": path, **leading, **picture_record(size, faces, self.fields, vectors)}
        self.write(record, self.rows(record, record["faces"]))

    def rows(self, head: Record, records: list[Record]) -> Iterator[Record]:
        """A row for each face, or one for a picture without any."""
        if not records:
            yield head | {"box": "no face"}
        for face in records:
            numbers = [
                *face["box"],
                *face["eyes"][0],
                *face["eyes"][1],
                *face["nose"],
                *face["mouth"],
            ]
            row = head | face | dict(zip(PLACES, numbers, strict=True))
            if candidates := face.get("candidates"):
                row["candidates"] = ", ".join(f"{name} {p:.3f}" for name, p in candidates)
            if self.is_table:
                row["box"] = "{:.0f},{:.0f} to {:.0f},{:.0f}".format(*numbers)
                row["box"] += f" on page {face['page']}" if "page" in face else ""
                row["eyes"] = "{:.1f},{:.1f} and {:.1f},{:.1f}".format(*numbers[4:])
                row["name"] = face.get("name") or "unknown"
                if vector := face.get("vector"):
                    row["vector"] = "{:+.3f} {:+.3f} {:+.3f} ...".format(*vector)
            yield row
