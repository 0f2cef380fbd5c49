// Where the page's pods come from. `vpodctl` serves another file in the place of this one.

/** @type {"server" | "trace"} */
export const SOURCE = "server";
