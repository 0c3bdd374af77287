import * as z from 'zod';
import { maxMessageLength, type Condition } from './conditions.js';
import { listMap } from './schema/lists.js';

const domain = /[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/;
const name = /([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]/;

const condition: z.ZodType<Condition, Condition> = z.object({
  type: z
    .string()
    .max(316)
    .regex(new RegExp(`^(${domain.source}/)?${name.source}$`))
    .describe('What the condition is about, as CamelCase or example.com/CamelCase.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z
    .string()
    .min(1)
    .max(1024)
    .regex(/^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$/)
    .describe('The cause of the status, as one CamelCase word for programs.'),
  message: z.string().max(maxMessageLength).describe('The cause of the status, for people. May be empty.'),
  lastTransitionTime: z.string().meta({ format: 'date-time', description: 'When the status last changed.' }),
  observedGeneration: z
    .int()
    .min(0)
    .optional()
    .describe('The metadata.generation from which the condition was worked out.'),
});

/**
 * The schema of `status.conditions`. The list is keyed by `type`, so several controllers can each apply their own.
 *
 * @example
 * status: z.object({ conditions: conditionsSchema })
 */
export const conditionsSchema: z.ZodOptional<z.ZodArray<z.ZodType<Condition, Condition>>> = z
  .array(condition)
  .check(listMap('type'))
  .describe("The latest observations of the object's state.")
  .optional();
