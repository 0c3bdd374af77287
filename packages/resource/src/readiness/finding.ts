/** Why an object is not ready. */
export interface Finding {
  status: 'InProgress' | 'Failed' | 'Terminating';
  reason: string;
  detail: string;
}

export const inProgress = (reason: string, detail: string): Finding => ({
  status: 'InProgress',
  reason,
  detail,
});

export const failed = (reason: string, detail: string): Finding => ({ status: 'Failed', reason, detail });
