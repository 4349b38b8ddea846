import { toned, type Line } from './line';

export interface Tree {
  readonly label: Line;
  readonly children?: readonly Tree[];
}

export function drawTree({ label, children = [] }: Tree): Line[] {
  const branches = children.flatMap((child, index) => {
    const [fork, trunk] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return drawTree(child).map((line, row) => [toned('faint', row === 0 ? fork : trunk), ...line]);
  });
  return [label, ...branches];
}
