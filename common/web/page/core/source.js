// Where the page's pods come from. `vpodctl` serves another file in the place of this one.

/** @type {"server" | "lab" | "trace"} */
export const SOURCE = "server";
