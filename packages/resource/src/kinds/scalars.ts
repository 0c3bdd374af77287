/** A number or a string, such as a port's number or name, or `2` or `'25%'`. */
export type IntOrString = number | string;

/** An amount such as `2`, `'500m'` or `'1Gi'`. The server always returns a string, in its own notation. */
export type Quantity = number | string;

/** A time with exactly six fraction digits. The server refuses the three of `toISOString()`. */
export type MicroTime = string;
