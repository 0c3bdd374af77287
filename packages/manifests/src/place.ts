import { isScalar, LineCounter, type ParsedNode, type YAMLMap } from 'yaml';

/** A line of a file, counted from 1. */
export interface Place {
  file: string;
  line: number;
}

/** Finds the line on which a part of one file was written. */
export class Places {
  readonly lines = new LineCounter();
  /** The YAML node that each parsed object came from. */
  readonly nodes = new WeakMap<object, YAMLMap.Parsed>();
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  atOffset(offset = 0): Place {
    return { file: this.#file, line: this.lines.linePos(offset).line };
  }

  atNode(node: ParsedNode | null | undefined): Place {
    return this.atOffset(node?.range[0]);
  }

  /** An absent field is placed at the object that lacks it. */
  find(object: object, field?: string): Place {
    const map = this.nodes.get(object);
    const pair = map?.items.find(({ key }) => isScalar(key) && String(key.value) === field);
    return this.atNode(pair?.key ?? map);
  }
}

export const formatPlace = ({ file, line }: Place): string => `${file}:${line}`;

export function errorAt(place: Place, problem: string): Error {
  return new Error(`${formatPlace(place)}: ${problem}`);
}
